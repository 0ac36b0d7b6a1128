"""RocksDB's option string, in which a setting can name a folder or a class to load."""

import re
from collections.abc import Iterator

from cephbench.api.refusal import Refusal, did_you_mean
from cephbench.plan.options.schema import OptionSchema, schemas

# Ceph reads the first four itself, and RocksDB writes the last down only once it is set.
_UNLISTED = {
    "compaction_threads": "int",
    "flusher_threads": "int",
    "compact_on_mount": "bool",
    "disableWAL": "bool",
    "compression_per_level": "words",
}
_WORD = "(k[A-Z][A-Za-z0-9]+|[A-Z_]+)"
# RocksDB stops reading a number at the first character that it does not expect, so that 1.5G would be 1.
_FORMS = {
    "bool": ("true|false|0|1", "true or false"),
    "int": ("-?[0-9]+([KMGTkmgt]i?B?)?", "a whole number, as in 8 or 64M"),
    "float": (r"-?[0-9]+(\.[0-9]+)?", "a number"),
    "ints": ("[0-9]+(:[0-9]+)*", "whole numbers with colons between"),
    "word": (_WORD, "one of RocksDB's own names, as in kLZ4Compression"),
    "words": (f"{_WORD}(:{_WORD})*", "RocksDB's own names with colons between"),
}
_PATH_OR_CODE = re.compile(r".*(_dir|_paths?|_uri|_factory|_operator|listeners)|env|.*\..*")


def is_rocksdb_string(name: str) -> bool:
    return name.endswith(("_rocksdb_options", "_rocksdb_options_annex"))


def rocksdb_refusals(text: str, field: str, schema: OptionSchema | None) -> Iterator[Refusal]:
    among = [schema] if schema else schemas().values()
    kinds = {key: kind for each in among for key, kind in each.rocksdb.items()} | _UNLISTED
    for setting in filter(str.strip, text.split(",")):
        key, equals, value = (part.strip() for part in setting.partition("="))
        kind = kinds.get(key)
        if not (key and equals):
            yield Refusal("InvalidSpec", field, f"{setting!r} is no setting: write NAME=VALUE, with commas between")
        elif kind == "object" or _PATH_OR_CODE.fullmatch(key):
            yield Refusal("NotAllowed", field, f"RocksDB's {key} can name a path or code to load: remove it")
        elif key == "disableWAL" and value not in ("false", "0"):
            yield Refusal("NotAllowed", field, "with disableWAL, writes are acknowledged and not stored: remove it")
        elif kind and not re.fullmatch(_FORMS[kind][0], value):
            yield Refusal("InvalidSpec", field, f"RocksDB's {key} cannot be {value!r}: write {_FORMS[kind][1]}")
        elif not kind and (schema or not any(re.fullmatch(form, value) for form, _ in _FORMS.values())):
            whose = f"the RocksDB of Ceph {schema.version}" if schema else "RocksDB"
            problem = f"{whose} has no setting {key}: correct or remove it."
            yield Refusal("InvalidSpec", field, problem + did_you_mean(key, list(kinds)))
