"""The load that one job makes."""

from dataclasses import dataclass, replace
from typing import Literal

from cephbench.api.access import mean_size
from cephbench.api.base import Json
from cephbench.cli.fio import values
from cephbench.cli.fio.job_file import FioOption, FioSection, plain

# These wait for each operation, whatever iodepth says.
_SYNCHRONOUS = ("sync", "psync", "vsync", "pvsync", "pvsync2")
_ON_FILES = (*_SYNCHRONOUS, "libaio", "aio", "io_uring", "posixaio")
_OPERATIONS = {"read": "seqRead", "write": "seqWrite", "randread": "randRead", "randwrite": "randWrite"}
_MIXED = ("randrw", "rw", "readwrite")
_SYNC_CALLS = {"0": None, "none": None, "1": "fsync", "sync": "fsync", "dsync": "fdatasync"}
_MOST_JOBS = 4096
_Medium = Literal["image", "mapped image", "device", "file"]


@dataclass(frozen=True)
class FioPattern:
    """All that jobs must have in common to count as one load."""

    medium: _Medium
    operation: str
    read_percent: int | None
    # Each size, with its percentage.
    sizes: dict[int, int]
    skew: str | None
    # The fields sync and syncEvery.
    flush: Json
    direct: bool
    # Operations a second, for each of numjobs.
    rate: float | None
    compressible_percent: int
    verify: bool
    warmup: float
    duration: float | None


@dataclass(frozen=True)
class FioLoad:
    job: FioSection
    pattern: FioPattern
    # The operations in flight of each of numjobs.
    depths: list[int]
    # The size of each stretch of data, by a name that is the same for the jobs that share it.
    data: dict[str, int | None]


class JobReader:
    """Remembers which options were read, so that none is lost in silence."""

    def __init__(self, job: FioSection, cautions: dict[str, None]) -> None:
        self.job, self._cautions = job, cautions
        self._read = {"kb_base"}
        self._engine = self._read_engine()

    @property
    def unread(self) -> list[FioOption]:
        return [option for name, option in self.job.options.items() if name not in self._read]

    def take(self, *names: str) -> FioOption | None:
        """Of options that set one thing, the last wins."""
        self._read.update(names)
        return next((option for option in reversed(self.job.options.values()) if option.name in names), None)

    def _count(self, name: str, default: int, least: int = 0, most: int = 2**31) -> int:
        return values.number(option, least, most) if (option := self.take(name)) else default

    def _caution(self, option: FioOption, text: str) -> None:
        self._cautions[f"{option.where}: {option.name}: {text}"] = None

    def _peek(self, name: str) -> str:
        """For an option that tells something about the load, and is still to be listed as dropped."""
        return (option.value or "") if (option := self.job.options.get(name)) else ""

    def load(self) -> FioLoad:
        engine = self._engine
        operation, reads = self._operation()
        directions = {False, True} if reads else {operation.endswith("Write")}
        sizes = self._sizes(directions)
        rate, reads = self._rate(directions, mean_size(sizes), reads)
        depth = 1 if engine in _SYNCHRONOUS else self._count("iodepth", 1, least=1)
        flush = self._flush(engine, directions, depth)
        skew = self._skew(sizes) if operation.startswith("rand") else None
        pattern = FioPattern(
            medium=self._medium(engine),
            operation=operation,
            read_percent=reads,
            sizes=sizes,
            skew=skew,
            flush=flush,
            direct=self._direct(),
            rate=rate,
            compressible_percent=self._compressible_percent(),
            verify=self._verify(),
            warmup=values.seconds(ramp) if (ramp := self.take("ramp_time")) else 0,
            duration=self._duration(),
        )
        copies = self._count("numjobs", 1, least=1, most=_MOST_JOBS)
        return FioLoad(self.job, pattern, [depth] * copies, self._data(engine, copies))

    def _read_engine(self) -> str:
        if not (option := self.take("ioengine")):
            return "psync"
        engine = values.matching(option, r"[\w.:/-]+", "an engine's name")[0]
        if engine == "rados":
            problem = "fio's rados engine works inside objects, and a rados workload moves whole ones"
            raise option.refuse(f"{problem}: write ioengine=rbd for blocks, or write that workload by hand")
        if engine not in ("rbd", *_ON_FILES):
            known = f"only jobs on rbd, {', '.join(_ON_FILES)} can be imported"
            raise option.refuse(f"{plain(engine)} makes no load that cephbench could repeat: {known}")
        return engine

    def _medium(self, engine: str) -> _Medium:
        path = self._peek("filename")
        if engine == "rbd":
            return "image"
        if path in ("/dev/null", "/dev/zero", "-"):
            raise self.job.options["filename"].refuse("the job loads no storage: name a file or a device")
        if path.startswith("/dev/rbd"):
            return "mapped image"
        return "device" if path.startswith("/dev/") and not path.startswith("/dev/shm/") else "file"

    def _operation(self) -> tuple[str, int | None]:
        """The operation, and for a mix its share of reads."""
        if not (option := self.take("rw")):
            return "seqRead", None
        if "trim" in (option.value or ""):
            raise option.refuse("it cannot be imported, since nothing is trimmed")
        if ":" in (option.value or ""):
            raise option.refuse("it cannot be imported with a colon, since a load neither skips nor repeats blocks")
        modes = (*_OPERATIONS, *_MIXED)
        if (mode := values.matching(option, "|".join(modes), f"one of {', '.join(modes)}")[0]) in _OPERATIONS:
            return _OPERATIONS[mode], None
        share = self.take("rwmixread", "rwmixwrite")
        percent = values.number(share, 0, 100) if share else 50
        reads = 100 - percent if share and share.name == "rwmixwrite" else percent
        if reads in (0, 100):
            return _OPERATIONS[("rand" if mode == "randrw" else "") + ("read" if reads else "write")], None
        if mode != "randrw":
            raise option.refuse("there is no sequential mix: write randrw, or make one job of each direction")
        return "randMixed", reads

    def _sizes(self, directions: set[bool]) -> dict[int, int]:
        split, between = self.take("bssplit"), self.take("bsrange")
        if split and between:
            raise between.refuse("bssplit sets the sizes too: remove one")
        option = split or between or self.take("bs")
        sizes = values.block_sizes(option, directions) if option else {4096: 100}
        alignment = self.job.options.get("blockalign")
        if alignment and values.block_sizes(alignment, directions) == {min(sizes): 100}:
            self.take("blockalign")
        return sizes

    def _skew(self, sizes: dict[int, int]) -> str | None:
        skew = values.skew(option) if (option := self.take("random_distribution")) else None
        # These loads keep no map of the blocks that they have visited.
        unmapped = self.take("norandommap") if skew or len(sizes) > 1 else None
        if len(sizes) > 1 and not skew and not (unmapped and values.flag(unmapped)):
            text = "these shares are kept exactly, as fio keeps them only with norandommap"
            self._caution(self.job.options["bssplit"], text)
        return skew

    def _rate(self, directions: set[bool], block: float, reads: int | None) -> tuple[float | None, int | None]:
        """fio limits each direction by itself, so in a mix the limits also set the share of reads."""
        stated = (self.take("rate"), self.take("rate_iops"))
        limits = {
            option: [values.number(values.for_direction(option, writes=each)) for each in sorted(directions)]
            for option in stated
            if option
        }
        if not (given := [option for option, found in limits.items() if any(found)]):
            return None, reads
        option = given[-1]
        if len(given) > 1:
            raise option.refuse("fio takes rate or rate_iops, not both: remove one")
        if not all(limits[option]):
            raise option.refuse("a mix has one offered load: limit both the reads and the writes, or neither")
        self._caution(option, "it is an offered load here, so latency counts from when an operation falls due")
        total = sum(limits[option])
        if reads and (share := min(max(round(100 * limits[option][0] / total), 1), 99)) != reads:
            self._caution(option, f"fio holds reads and writes each to their limit, which makes {share}% reads")
            reads = share
        return total / (block if option.name == "rate" else 1), reads

    def _flush(self, engine: str, directions: set[bool], depth: int) -> Json:
        if True not in directions:
            return {}
        found = [
            (self.job.options[call], call, every) for call in ("fsync", "fdatasync") if (every := self._count(call, 0))
        ]
        # librbd has no file to open with O_SYNC.
        opened = self.take("sync") if engine != "rbd" else None
        if opened and (call := _SYNC_CALLS[values.matching(opened, "|".join(_SYNC_CALLS), "0, 1, sync or dsync")[0]]):
            self._caution(opened, f"each write is followed by {call}, in place of a file that is opened to sync")
            found.append((opened, call, 1))
        if not found:
            return {}
        option, call, every = found[-1]
        if len(found) > 1:
            raise option.refuse("a load flushes in one way: keep only one of fsync, fdatasync and sync")
        if False in directions:
            raise option.refuse("a mix is not flushed: remove it, or make one job of each direction")
        if engine == "rbd" and call == "fdatasync":
            raise option.refuse("fio flushes an image only for fsync: write that")
        if depth > 1 and option is not opened:
            raise option.refuse("a writer waits for its flush here: write iodepth=1, and set the writers with numjobs")
        return {"sync": call} | ({"syncEvery": every} if every > 1 else {})

    def _direct(self) -> bool:
        if not (option := self.take("direct", "buffered")):
            return False
        return (values.matching(option, "[01]", "0 or 1")[0] == "1") != (option.name == "buffered")

    def _compressible_percent(self) -> int:
        if (percent := self._count("buffer_compress_percentage", 0, most=100)) == 100:
            self._caution(self.job.options["buffer_compress_percentage"], "it becomes 99, which is the most")
        return min(percent, 99)

    def _verify(self) -> bool:
        if not (option := self.take("verify")) or values.matching(option, r"[\w-]+", "a checksum")[0] in ("0", "null"):
            return False
        self._caution(option, "the data is checked after the window, and those reads are not measured")
        return True

    def _duration(self) -> float | None:
        if not (option := self.take("runtime")) or not (duration := values.seconds(option)):
            self._cautions["with no runtime fio stops at the end of its data, and the run chooses a window"] = None
            return None
        if not ((timed := self.take("time_based")) and values.flag(timed)):
            self._caution(option, "without time_based fio stops at the end of its data, and a trial does not")
        return duration

    def _data(self, engine: str, copies: int) -> dict[str, int | None]:
        files, each = self.job.options.get("nrfiles"), self.take("filesize")
        size, option = None, each or self.take("size")
        if each and (total := self.take("size")):
            self._caution(total, "dropped: filesize sets the size of the data, and a trial lasts for its window")
        if option and ("%" in (option.value or "") or "-" in (option.value or "")[1:]):
            self._caution(option, "dropped: it is no one number of bytes, so the run sizes the data itself")
        elif option:
            count = values.number(files, 1) if files else self._peek("filename").replace("\\:", "").count(":") + 1
            size = values.number(option) * (count if each else 1) or None
        name = self._peek("rbdname") or "image" if engine == "rbd" else self._peek("filename")
        name = name or self._peek("filename_format").replace("$jobname", self.job.name)
        if not name or "$jobnum" in name or self._peek("offset_increment") not in ("", "0"):
            return {f"{name} {self.job.name} {copy}": size for copy in range(copies)}
        return {" ".join([name, *map(self._peek, ("directory", "pool", "offset"))]): size}


def merged(loads: list[FioLoad]) -> list[FioLoad]:
    """Jobs that do the same at the same time are one load."""
    found: list[FioLoad] = []
    for load in loads:
        if (index := next((n for n, each in enumerate(found) if each.pattern == load.pattern), None)) is None:
            found.append(load)
            continue
        data = found[index].data
        larger = {
            name: size and (other := data.get(name, size)) and max(size, other) for name, size in load.data.items()
        }
        found[index] = replace(found[index], depths=found[index].depths + load.depths, data=data | larger)
    return found
