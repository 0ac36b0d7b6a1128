"""Makes a real Ceph of three OSDs look as large as a plan.

The monitor is the real one. Its answers about OSDs, and all that OSDs and PGs answer, are real text, repeated with
other ids. That text is parsed for each command, as librados's would be.
"""

import functools
import itertools
import json
import random
import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from cephbench.librados.client import Client, Credentials
from cephbench.protocol.measurement import ExpectedHost
from tests.support.ceph import LoopbackCeph

ROUND_TRIP_SECONDS = 0.0005
_REAL_PGS = 8


def capture(ceph: LoopbackCeph) -> dict[str, Any]:
    """A PG's answer, and an OSD's counters before and after a load."""
    ceph.await_up()
    ceph.ceph("osd", "pool", "create", "sample", _REAL_PGS)
    with Client(Credentials(ceph.conf, "admin")) as client:
        client.connect({}, within=30, op_timeout=30)
        dumps = []
        for _ in range(2):
            ceph.rados("-p", "sample", "bench", 1, "write", "-b", 4096, "--no-cleanup")
            dumps.append(client.tell_osd(0, {"prefix": "perf dump"}))
        pg = client.mon_command({"prefix": "osd map", "pool": "sample", "object": "any"})["pgid"]
        answer = client.tell_pg(pg, {"prefix": "query", "pgid": pg})
    return {"perf": [json.dumps(dump) for dump in dumps], "pg": json.dumps(answer)}


def writes_between(captured: Mapping[str, Any]) -> int:
    before, after = (json.loads(text)["osd"]["op_w"] for text in captured["perf"])
    return after - before


def _grown(before: Any, after: Any, turns: int) -> Any:
    if isinstance(after, dict):
        return {name: _grown(before.get(name, value), value, turns) for name, value in after.items()}
    return after + turns * max(after - before, 0) if isinstance(after, int | float) else after


class Enlarged(Client):
    def __init__(self, captured: Mapping[str, Any], hosts: list[ExpectedHost], credentials: Credentials) -> None:
        super().__init__(credentials)
        self.captured = captured
        numbers = itertools.count()
        self.hosts = {host.crush_name: list(itertools.islice(numbers, host.osds)) for host in hosts}
        self.osds = range(next(numbers))
        self.device_class = next(iter(hosts[0].classes))
        self.asked_pgs: dict[str, int] = {}
        # By a pool's id, the OSDs of each PG.
        self.placement: dict[int, list[list[int]]] = {}
        self.upmaps: dict[str, list[int]] = {}
        before, after = map(json.loads, captured["perf"])
        self.dump = functools.cache(lambda turn: json.dumps(_grown(before, after, turn)))
        self.writes = writes_between(captured)
        # With each answer, an OSD's counters have grown by as much as the real one's did under its load.
        self.turns: defaultdict[tuple[int, bool], int] = defaultdict(int)

    def mon_command(self, command: Mapping[str, Any]) -> Any:
        prefix = command["prefix"]
        if prefix == "osd pg-upmap-items":
            self.upmaps[command["pgid"]] = command["id"]
            return ""
        if prefix == "pg map":
            return {"up": self._up(command["pgid"])}
        if prefix == "osd pool create":
            self.asked_pgs[command["pool"]] = command["pg_num"]
            command = {**command, "pg_num": _REAL_PGS, "pgp_num": _REAL_PGS}
        answer = super().mon_command(command)
        enlarge = getattr(self, "_" + prefix.replace(" ", "_"), None)
        return json.loads(enlarge(answer)) if enlarge else answer

    def tell_osd(self, osd: int, command: Mapping[str, Any]) -> Any:
        time.sleep(ROUND_TRIP_SECONDS)
        match command["prefix"]:
            case "perf dump":
                one = "counter" in command
                turn = self.turns[osd, one]
                self.turns[osd, one] += 1
                return json.loads(f'{{"osd": {{"op_w": {self.writes * turn}}}}}' if one else self.dump(turn))
            case "status":
                return {"whoami": osd, "num_pgs": 0}
            case "get_latest_osdmap" | "cache drop":
                return ""
        return super().tell_osd(0, command)

    def tell_pg(self, pg: str, command: Mapping[str, Any]) -> Any:
        time.sleep(ROUND_TRIP_SECONDS)
        up = self._up(pg)
        return json.loads(self.captured["pg"]) | {"up": up, "acting": up, "epoch": 2**31}

    def _up(self, pg: str) -> list[int]:
        pool, _, number = pg.partition(".")
        pairs = self.upmaps.get(pg, [])
        moved = dict(zip(pairs[::2], pairs[1::2], strict=True))
        return [moved.get(osd, osd) for osd in self.placement[int(pool)][int(number, 16)]]

    def _repeated(self, entry: Mapping[str, Any], key: str) -> str:
        rest = json.dumps({name: value for name, value in entry.items() if name != key})[1:]
        return "[" + ",".join(f'{{"{key}": {osd}, {rest}' for osd in self.osds) + "]"

    def _osd_dump(self, dump: dict[str, Any]) -> str:
        for pool in dump["pools"]:
            pgs = pool["pg_num"] = pool["pg_placement_num"] = self.asked_pgs.get(pool["pool_name"], _REAL_PGS)
            if pool["pool"] not in self.placement:
                chance, shelves = random.Random(pool["pool"]), list(self.hosts.values())
                self.placement[pool["pool"]] = [
                    list(map(chance.choice, chance.sample(shelves, pool["size"]))) for _ in range(pgs)
                ]
        lists = {name: self._repeated(dump.pop(name)[0], "osd") for name in ("osds", "osd_xinfo")}
        upmaps = (
            f'{{"pgid": "{pg}", "mappings": [{{"from": {pairs[0]}, "to": {pairs[1]}}}]}}'
            for pg, pairs in list(self.upmaps.items())
        )
        lists["pg_upmap_items"] = f"[{','.join(upmaps)}]"
        return json.dumps(dump)[:-1] + "".join(f', "{name}": {text}' for name, text in lists.items()) + "}"

    def _osd_metadata(self, entries: list[dict[str, Any]]) -> str:
        return self._repeated(entries[0], "id")

    def _osd_df(self, answer: dict[str, Any]) -> str:
        size = 7 * 2**30
        empty = {"kb": size, "kb_avail": size - answer["nodes"][0]["kb_used"]}
        return f'{{"nodes": {self._repeated(answer["nodes"][0] | empty, "id")}}}'

    def _osd_tree(self, tree: dict[str, Any]) -> str:
        like = {node["type"]: node for node in tree["nodes"]}
        buckets = [
            like["host"] | {"id": -2 - number, "name": name, "children": osds}
            for number, (name, osds) in enumerate(self.hosts.items())
        ]
        root = like["root"] | {"children": [bucket["id"] for bucket in buckets]}
        osds = self._repeated(like["osd"] | {"device_class": self.device_class}, "id")
        return f'{{"nodes": {json.dumps([root, *buckets])[:-1]}, {osds[1:]}}}'
