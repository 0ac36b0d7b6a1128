"""Writes down the options of the Ceph in an image, as its own monitor describes them, for `plan` to check against."""

import argparse
import json
import re
import subprocess
from pathlib import Path

from cephbench.api.base import Json

FOLDER = Path(__file__).parent.parent / "operator/cephbench/plan/options/schemas"
# It prints four parts, of which all but the last are one line each.
_SCRIPT = r"""
cd /tmp
own=(-c /dev/null -i a --mon-data mon --log-file '' --admin-socket asok --mon-data-avail-crit 0)
own+=(--auth-cluster-required none --auth-service-required none)
monmaptool --create --addv a '[v2:127.0.0.1:3300]' map >/dev/null
ceph-mon "${own[@]}" --mkfs --monmap map >/dev/null 2>&1
ceph-mon "${own[@]}" >/dev/null 2>&1
ceph-conf --version
timeout 60 ceph --admin-daemon asok config help | tr -d '\n'; echo
ceph-conf -c /dev/null -D | grep -E '^debug_\S+ = [0-9]+/[0-9]+$' | cut -d ' ' -f 1 | xargs
cat "$(ls mon/store.db/OPTIONS-* | tail -1)"
"""
# RocksDB has no schema, so a setting's type is told from its value in the file that it writes.
_ROCKSDB_TYPES = {
    "bool": "true|false",
    "int": "-?[0-9]+",
    "float": r"-?[0-9]+\.[0-9]+",
    "ints": "[0-9]+(:[0-9]+)+",
    "word": "k[A-Z][A-Za-z0-9]+|[A-Z_]+",
}


def _option(described: Json) -> Json:
    limits = {name: float(described[name]) for name in ("min", "max") if described[name] != ""}
    whole = {name: int(limit) if limit.is_integer() else limit for name, limit in limits.items()}
    choices = {"choices": described["enum_values"]} if described.get("enum_values") else {}
    return {"type": described["type"], **whole, **choices}


def _rocksdb(options_file: str) -> Json:
    # The settings of tables can only be given inside a factory's.
    written = re.findall(r"^ +(\w+)=(.*)$", options_file.partition("[DBOptions]")[2].partition("[Table")[0], re.M)
    return {
        name: next((kind for kind, form in _ROCKSDB_TYPES.items() if re.fullmatch(form, value)), "object")
        for name, value in written
    }


def _one_a_line(entries: Json) -> str:
    return "{\n" + ",\n".join(f'"{name}": {json.dumps(entry)}' for name, entry in sorted(entries.items())) + "\n}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("--engine", default="podman")
    asked = parser.parse_args()
    command = [asked.engine, "run", "--rm", "--network", "none", asked.image, "bash", "-ec", _SCRIPT]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=600).stdout
    version, described, levels, rocksdb = output.split("\n", 3)
    options = {each["name"]: _option(each) for each in json.loads(described)["options"]}
    options |= {name: {"type": "level"} for name in levels.split()}
    text = f'{{"options": {_one_a_line(options)},\n"rocksdb": {_one_a_line(_rocksdb(rocksdb))}}}\n'
    (FOLDER / f"{version.split()[2]}.json").write_text(text)


if __name__ == "__main__":
    main()
