"""Reads a plan's keys, and remembers which were read so that none is lost in silence.

No message quotes a value that has not been parsed: any of them may be shell or a credential.
"""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from cephbench.api.base import grouped
from cephbench.api.refusal import Refusal, did_you_mean, listing

MAX_COMBINATIONS = 20_000
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}
# Why a key that nothing read has no place in a manifest.
_REASONS = {
    "shell and programs are never run or copied": "*_cmd cmd_path *_script *valgrind pdsh_* common no_sudo mkfs_opts",
    "hosts, users and credentials are never copied": ("user head access_key secret_key auth urls controller region"),
    "a run makes and names its own folders, pools, images and buckets": (
        "*_dir clusterid poolname rbdname target_pool recov_pool_name object_set_id *_prefix use_existing_volumes"
    ),
    "a run keeps figures of its own, which `cephbench report` draws": (
        "monitoring_profiles log_* logging fio_out_format report create_report report_intervals"
    ),
    "a run waits until Ceph itself says that it is ready": (
        "health_wait idle_* osd_online_* osd_parallel_creates wait_pgautoscaler_timeout version_compat is_teuthology"
    ),
    "what is read gets an unmeasured prefill of cephbench's own; dataSet sizes it": "prefill prefill_*",
    "CBT does not read it here either": (
        "ceph.conf cephfs_pools procs_per_client fio_cpu_set report_interval concurrent_procs use_existing iterations"
        " jobname monitor pgs template meta"
    ),
    "it compares with an earlier run; use spec.expect, or a campaign with a schedule and failOn": "acceptable",
    "it matters only to FileStore, which osd_objectstore in the plan's ceph.conf selects": "fs mount_opts",
    "there are no cache tiers": "tiering cache_* hit_set_* target_max_* min_*_recency_for_promote",
    "choose OSDs with a pool's deviceClass instead": "crush_profile crush_profiles",
    "each data pool allows the overwrites that its workloads need": "ec_overwrites",
    "cephbench sizes the pools of metadata itself": "pg_size pgp_size",
    "a window closes at once, and the drain is not counted": "rampdown",
    "a trial ends with its window, and has one outage": "post_time repeat",
    "the devices' read-ahead stays as it is": "osd_ra",
    "the load has no such setting, so figures may differ from CBT's": (
        "random_distribution norandommap direct sync end_fsync ioengine disabled_features write_omap"
    ),
    "no imported load uses it": (
        "pool_profiles erasure_profiles client_endpoints rgw_pools rgws mdss recovery_test recov_* rwmixread ratio"
        " readmode read_time write_time time time_based endpoint_size order op_size"
    ),
}


def printable(key: object) -> str:
    return re.sub(r"[^\w. -]", "?", str(key))[:80]


class Notes:
    def __init__(self) -> None:
        # Each note, with the field that it is about.
        self.said: dict[str, str] = {}
        self.sections: list[CbtSection] = []

    def add(self, field: str, text: str) -> None:
        self.said[f"{field}: {text}"] = field

    def all(self) -> list[str]:
        return [*self.said, *(note for section in self.sections for note in section.leftovers())]


class CbtSection:
    """One map of the plan. A key with no value counts as absent."""

    def __init__(self, path: str, data: object, notes: Notes) -> None:
        if not isinstance(data, Mapping | None):
            raise Refusal("InvalidSpec", path or "the plan", "must be a map of keys and values")
        self.path, self.notes = path, notes
        self.data = {str(key): value for key, value in (data or {}).items()}
        self.asked: set[str] = set()
        self._read: set[str] = set()
        self._children: dict[str, CbtSection] = {}
        notes.sections.append(self)

    def field(self, key: str) -> str:
        return f"{self.path}.{printable(key)}".lstrip(".")

    def has(self, key: str) -> bool:
        return self.data.get(key) is not None

    def value(self, key: str) -> object:
        self.asked.add(key)
        self._read.add(key)
        return self.data.get(key)

    def section(self, key: str) -> "CbtSection":
        if key not in self._children:
            self._children[key] = CbtSection(self.field(key), self.value(key), self.notes)
        return self._children[key]

    def note(self, key: str, text: str) -> None:
        self.value(key)
        self.notes.add(self.field(key), text)

    def refuse(self, key: str, problem: str) -> Refusal:
        return Refusal("InvalidSpec", self.field(key), problem)

    def _match(self, key: str, pattern: str, wanted: str) -> re.Match[str] | None:
        if (value := self.value(key)) is None:
            return None
        text = str(value).strip() if isinstance(value, str | int | float) else ""
        if not (match := re.fullmatch(pattern, text, re.IGNORECASE | re.ASCII)):
            raise self.refuse(key, f"must be {wanted}")
        return match

    def count(self, key: str, default: int, least: int = 1, most: int = 10**12) -> int:
        wanted = f"a whole number from {least}" + (f" to {most}" if most < 10**12 else " up")
        if not (match := self._match(key, r"(-?\d{1,13})(?:\.0)?", wanted)):
            return default
        if not least <= int(match[1]) <= most:
            raise self.refuse(key, f"must be {wanted}")
        return int(match[1])

    def seconds(self, key: str, default: int) -> int:
        match = self._match(key, r"(\d{1,7})(?:\.0)? ?([smh]?)", "whole seconds, as in 300")
        return int(match[1]) * _SECONDS[match[2].lower()] if match else default

    def size(self, key: str, default: int, *, plain: int = 1024, with_i: int | None = 1024) -> int:
        """`plain` and `with_i` are what the tool takes the K of 4K and of 4Ki for."""
        if not (match := self._match(key, r"(\d{1,13})(?:\.0)? ?(?:([KMGT])(i?))?B?", "a size, as in 4096, 4K or 4M")):
            return default
        if not (base := with_i if match[3] else plain):
            raise self.refuse(key, "fio takes KiB and MiB for powers of 1000: write bytes, or 4K and 4M for 1024")
        return int(int(match[1]) * base ** ("KMGT".index(match[2].upper()) + 1 if match[2] else 0))

    def flag(self, key: str, default: bool) -> bool:
        match = self._match(key, f"({'|'.join(_TRUTH)})", "True or False")
        return _TRUTH[match[1].lower()] if match else default

    def text(self, key: str, default: str) -> str:
        match = self._match(key, ".+", "one name")
        return match[0] if match else default

    def choice(self, key: str, default: str, known: Sequence[str]) -> str:
        if (chosen := self.text(key, default).lower()) not in known:
            raise self.refuse(key, f"must be one of {listing(known, 12)}.{did_you_mean(chosen, known)}")
        return chosen

    def note_unused(self) -> None:
        """Notes the unread entries of a map of named things, such as profiles."""
        for name in self.data:
            if name not in self._read:
                self.note(name, "dropped: no imported load uses it")

    def _why_dropped(self, key: str) -> str:
        if key in self.asked:
            return "every workload sets its own"
        for reason, patterns in _REASONS.items():
            if any(fnmatchcase(key, pattern) for pattern in patterns.split()):
                return reason
        return f"cephbench has nothing like it.{did_you_mean(key[:80].lower(), sorted(self.asked))}".removesuffix(".")

    def leftovers(self) -> Iterator[str]:
        unread = (key for key in self.data if key not in self._read)
        for reason, keys in grouped(unread, self._why_dropped).items():
            yield f"{self.path or 'the plan'}: dropped {', '.join(map(printable, keys))}: {reason}"


class Combination(CbtSection):
    """One value from each list of a benchmark, with a workload's keys laid over them."""

    def __init__(self, layers: Sequence[CbtSection], chosen: dict[str, object]) -> None:
        self._layers, self.data = layers, chosen
        self.path, self.notes = layers[0].path, layers[0].notes

    def _owner(self, key: str) -> CbtSection:
        return next((layer for layer in reversed(self._layers) if layer.has(key)), self._layers[0])

    def field(self, key: str) -> str:
        return self._owner(key).field(key)

    def value(self, key: str) -> object:
        for layer in self._layers:
            layer.asked.add(key)
        self._owner(key).value(key)
        return self.data.get(key)


def combinations(*layers: CbtSection) -> Iterator[Combination]:
    written = {key: value for layer in layers for key, value in layer.data.items() if value is not None}
    axes = {key: value for key, value in written.items() if isinstance(value, list) and key != "acceptable"}
    for key in (key for key, values in axes.items() if not values):
        raise Combination(layers, written).refuse(key, "an empty list runs nothing: give it a value, or remove it")
    if (count := math.prod(map(len, axes.values()))) > MAX_COMBINATIONS:
        problem = f"its lists come to {count} combinations, and the limit is {MAX_COMBINATIONS}: split the plan"
        raise Refusal("TooLarge", layers[-1].path, problem)
    for values in itertools.product(*axes.values()):
        yield Combination(layers, written | dict(zip(axes, values, strict=True)))
