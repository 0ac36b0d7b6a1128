"""Turns the loads that fio would run at one time into workloads."""

import math
from dataclasses import replace

from cephbench.api.base import Json
from cephbench.api.units import GIB, MIB, format_duration, size_text
from cephbench.cli.fio import values
from cephbench.cli.fio.job_file import plain
from cephbench.cli.fio.loads import FioLoad

_MOST_IMAGES = 64
_OBJECT_BYTES = 4 * MIB
# A claim's default size is 10Gi, of which a client may use four fifths.
_DEFAULT_ROOM = 8 * GIB
_APART = "add stonewall to run them one after another"


class WorkloadWriter:
    """Writes `pvc` workloads if it is given a storage class, and else `rbd` workloads."""

    def __init__(self, storage_class: str | None, cautions: dict[str, None]) -> None:
        self._storage_class, self._cautions = storage_class, cautions

    def _caution(self, load: FioLoad, text: str) -> None:
        self._cautions[f"{load.job.where}: [{plain(load.job.name)}]: {text}"] = None

    def at_once(self, loads: list[FioLoad], names: list[str]) -> list[Json]:
        first, last = loads[0], loads[-1]
        if len({(load.pattern.warmup, load.pattern.duration) for load in loads}) > 1:
            raise last.job.refuse(
                f"jobs that run at once share a window: give them one runtime and ramp_time, or {_APART}"
            )
        if len(loads) > 1 and sum(len(load.data) for load in loads) > len(
            {name for each in loads for name in each.data}
        ):
            self._caution(last, "the jobs that run at once share their data in fio, and here each has its own")
        if self._storage_class:
            return [{"name": names[0], **self._on_volume(loads)}]
        if len(loads) > 2:
            raise last.job.refuse(f"fio would run {len(loads)} different loads at once, and two is the most: {_APART}")
        workloads = [{"name": name, **self._on_images(load)} for name, load in zip(names, loads, strict=True)]
        if last is not first:
            workloads[0]["alongside"] = names[1]
        return workloads

    def _on_images(self, load: FioLoad) -> Json:
        pattern, depth = load.pattern, sum(load.depths)
        mapped = pattern.medium == "mapped image"
        images = depth if pattern.flush else 1 if mapped else len(load.depths)
        if images > _MOST_IMAGES:
            raise load.job.refuse(f"it needs {images} images, and a client has at most {_MOST_IMAGES}: lower numjobs")
        if any(size % 512 for size in pattern.sizes):
            raise load.job.refuse("its blocks are not whole sectors, which only a file takes: give --storage-class")
        fields = self._pattern_fields(load) | ({"images": images} if images > 1 else {})
        if images > len(load.data):
            self._caution(load, f"its {images} writers or readers share data in fio, and here each has an image")
        if len(set(load.depths)) > 1:
            self._caution(load, f"the {depth} operations in flight of the jobs like it are dealt evenly")
        if mapped:
            fields["mounts"] = ["kernel"]
            self._note_streams(load, images)
        elif pattern.medium != "image":
            how = "here it loads RBD images through librbd. Give --storage-class to load a volume"
            self._cautions[f"fio would load a file or a device, and {how}"] = None
        if not pattern.direct and pattern.medium == "image":
            self._caution(load, "without direct=1 fio leaves librbd's cache on, and so does this workload")
            fields["clientCaches"] = ["writearound"]
        elif not pattern.direct:
            self._note_buffered()
        least = max(images * _OBJECT_BYTES, depth * max(pattern.sizes))
        return {"rbd": fields, **self._workload_fields(load, self._data_set([load], least))}

    def _on_volume(self, loads: list[FioLoad]) -> Json:
        load, pattern = loads[0], loads[0].pattern
        fields: Json = {"storageClasses": [self._storage_class], **self._pattern_fields(load)}
        if len(loads) > 1:
            fields |= _together(loads)
        if pattern.medium == "image":
            self._cautions["fio would load an image through librbd, and here it loads a raw volume"] = None
        if pattern.medium != "file":
            fields["volumeModes"] = ["Block"]
        if not pattern.direct and pattern.flush and pattern.medium != "image":
            fields["direct"] = False
        elif not pattern.direct:
            self._note_buffered()
        overwrite = load.job.options.get("overwrite")
        fresh = pattern.medium == "file" and not (overwrite and values.flag(overwrite))
        if fresh and pattern.operation == "seqWrite" and pattern.flush:
            fields["newFile"] = True
        self._note_streams(load, sum(load.depths) if pattern.flush else 1)
        least = len(loads) * math.ceil(max(sum(each.depths) * max(each.pattern.sizes) for each in loads) / MIB) * MIB
        if (data_set := self._data_set(loads, least)) and data_set > _DEFAULT_ROOM:
            fields["size"] = size_text(math.ceil((data_set + MIB) * 5 / 4 / GIB) * GIB)
        return {"pvc": fields, **self._workload_fields(load, data_set)}

    def _note_buffered(self) -> None:
        self._cautions["without direct=1 fio would go through the page cache, and here the I/O is direct"] = None

    def _note_streams(self, load: FioLoad, streams: int) -> None:
        if len(load.depths) > streams:
            self._caution(load, f"its {len(load.depths)} jobs become one, with as many operations in flight")

    def _data_set(self, loads: list[FioLoad], least: int) -> int | None:
        sizes = [size for load in loads for size in load.data.values()]
        if not all(sizes):
            self._cautions["with no size fio takes all of its image, file or device, and the run sizes the data"] = None
            return None
        if (total := sum(filter(None, sizes))) < least:
            self._caution(loads[0], f"its data is raised to {size_text(least)}, the least that this load can work in")
        return max(total, least)

    def _pattern_fields(self, load: FioLoad) -> Json:
        pattern = load.pattern
        fields = {
            "operations": [pattern.operation],
            **values.size_fields(pattern.sizes),
            "readPercent": pattern.read_percent and [pattern.read_percent],
            "skews": pattern.skew and [pattern.skew],
            **pattern.flush,
        }
        return {name: value for name, value in fields.items() if value}

    def _workload_fields(self, load: FioLoad, data_set: int | None) -> Json:
        pattern = load.pattern
        fields = {
            "clients": [1],
            "concurrency": [sum(load.depths)],
            "offeredOpsPerSecond": pattern.rate and [max(round(pattern.rate * len(load.depths)), 1)],
            "compressiblePercent": pattern.compressible_percent,
            "dataSet": data_set and size_text(data_set),
            "verify": pattern.verify,
            "warmup": (pattern.warmup or pattern.duration) and format_duration(pattern.warmup),
            "duration": pattern.duration and format_duration(pattern.duration),
        }
        return {name: value for name, value in fields.items() if value}


def _together(loads: list[FioLoad]) -> Json:
    operations = list(dict.fromkeys(load.pattern.operation for load in loads))
    sizes = list(dict.fromkeys(size for load in loads for size in load.pattern.sizes))
    others = {repr((replace(load.pattern, operation="", sizes={}), sum(load.depths))) for load in loads}
    mixed = any(len(load.pattern.sizes) > 1 for load in loads)
    if mixed or len(others) > 1 or len(loads) != len(operations) * len(sizes):
        problem = "loads at once on a volume must be every pair of some rw and some bs, and alike in all else"
        raise loads[-1].job.refuse(f"{problem}: {_APART}")
    return {"operations": operations, "blockSizes": list(map(size_text, sizes)), "together": True}
