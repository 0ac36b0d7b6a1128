"""Watches daemons from outside: their processes, their block devices and their host. It needs no privilege."""

import contextlib
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

from cephbench.agent.runtime.step import StepContext, StepFailed, UnknownStep
from cephbench.agent.system import host
from cephbench.agent.system.processes import Cgroup, ProcessWatch, cgroup_of, family, find_daemons, find_osds
from cephbench.analysis.measure.counter_series import reading_moments
from cephbench.analysis.measure.window import Window
from cephbench.protocol import steps
from cephbench.protocol.usage import Counter
from cephbench.workloads.registry import EXTRA_AGENTS

_BLOCK_DEVICES = Path("/sys/class/block")
# The kernel's unit, whatever the device's own sector size.
_SECTOR_BYTES = 512
# Discards have fields of their own.
_SECTORS_READ, _SECTORS_WRITTEN, _IN_FLIGHT = 2, 6, 8
_QUIET_SECONDS = 0.2


def _field(devices: Sequence[str], index: int) -> dict[str, int]:
    return {name: int((_BLOCK_DEVICES / name / "stat").read_text().split()[index]) for name in devices}


def _written_bytes(devices: Sequence[str]) -> dict[str, int]:
    return {name: sectors * _SECTOR_BYTES for name, sectors in _field(devices, _SECTORS_WRITTEN).items()}


def await_quiet(step: steps.AwaitQuiet, task: StepContext) -> steps.DeviceTotals:
    totals, changed_at = _written_bytes(step.devices), time.monotonic()
    deadline = changed_at + step.within_seconds
    while (now := time.monotonic()) < deadline:
        latest = _written_bytes(step.devices)
        if latest != totals or any(_field(step.devices, _IN_FLIGHT).values()):
            totals, changed_at = latest, now
        elif now - changed_at >= _QUIET_SECONDS:
            return steps.DeviceTotals(written_bytes=totals)
        task.sleep_until(now + _QUIET_SECONDS / 8)
    raise StepFailed(f"the devices were still being written after {step.within_seconds:g} s")


def _device_series(devices: Sequence[str], edges: Callable[[], list[float]], task: StepContext) -> list[int] | None:
    totals = [sum(_written_bytes(devices).values()) for _ in task.at_each(edges)] if devices else []
    return [after - before for before, after in pairwise(totals)] if totals and totals == sorted(totals) else None


def _device_totals(devices: Sequence[str]) -> dict[Counter, float]:
    with contextlib.suppress(OSError):
        if devices:
            read = sum(_field(devices, _SECTORS_READ).values()) * _SECTOR_BYTES
            return {"readBytes": read, "writtenBytes": sum(_written_bytes(devices).values())}
    return {}


def _find_servers(server: str, fsid: str) -> dict[str, list[Path]]:
    """The processes of each server, by what a sentence calls it."""
    kind, _, identity = server.partition(".")
    if titles := [extra.title for role, extra in EXTRA_AGENTS.items() if role == kind]:
        # Such an agent is this process, with all that it has started.
        return {titles[0]: family()}
    if kind == "mds":
        return {f"mds.{name}": [pid] for name, pid in find_daemons("ceph-mds", fsid) if identity in ("", name)}
    found = [pid for _, pid in find_daemons("radosgw", fsid)]
    if identity and found[1:]:
        # With `run --local`, the meter of each gateway sees them all.
        return {f"gateway {identity}": sorted(found)[int(identity) :][:1] or found[:1]}
    return {f"gateway {number}" if found[1:] else "the gateway": [pid] for number, pid in enumerate(found, 1)}


class Meter:
    def __init__(self, only_osd: int | None, cgroups: Path | None, server: str | None = None) -> None:
        """`server` is a kind of daemon to watch in place of OSDs, as in `mds`, or one of them, as in `mds.a`."""
        self._server = server
        self._only_osd = only_osd
        self._cgroups = cgroups
        # Finding a process's cgroup can take a walk through all of the host's.
        self._known: dict[Path, Cgroup | None] = {}

    def carry_out(self, step: steps.Step, task: StepContext) -> steps.Answer:
        if not isinstance(step, steps.MeterStep):
            raise UnknownStep("meter", step)
        match step:
            case steps.Describe():
                return host.describe(step)
            case steps.AwaitQuiet():
                return await_quiet(step, task)
            case steps.Watch():
                return self._watch(step, task)
            case steps.Idle():
                return steps.Done()

    def _watch(self, step: steps.Watch, task: StepContext) -> steps.Watched:
        window = Window(time.monotonic() + step.opens_in_seconds, step.duration_seconds)

        def move(moved: steps.MovedWindow) -> bool:
            """A watch is ordered once the opening is settled, so only the close can move."""
            nonlocal window
            window = Window(window.opens_at, moved.seconds)
            return time.monotonic() < window.closes_at

        task.move = move
        with ThreadPoolExecutor(1) as thread:
            series = thread.submit(_device_series, step.devices, lambda: window.edges(), task)
            wanted = {osd for osd in step.osds if self._only_osd in (None, osd)}
            found = {osd: process for osd, process in find_osds(step.fsid).items() if osd in wanted}
            cgroups = {osd: self._cgroup(process) for osd, process in found.items()}
            servers = _find_servers(self._server, step.fsid) if self._server else {}
            limits = {name: self._cgroup(processes[0]) for name, processes in servers.items()}
            task.sleep_until(window.opens_at)
            machine = host.HostWatch()
            watches = {
                osd: ProcessWatch([process], cgroups[osd], partial(_device_totals, step.osds[osd]))
                for osd, process in found.items()
            }
            serving = {name: ProcessWatch(processes, limits[name]) for name, processes in servers.items()}
            for _ in task.at_each(lambda: reading_moments(window, step.interval_seconds)):
                for watch in (*watches.values(), *serving.values()):
                    watch.read(window.opens_at)
            osds = {osd: watch.finish() for osd, watch in watches.items()}
            served = {name: watch.finish() for name, watch in serving.items()}
            return steps.Watched(host=machine.finish(), osds=osds, servers=served, written_bytes=series.result())

    def _cgroup(self, process: Path) -> Cgroup | None:
        known = self._known.get(process)
        if not (known and known.holds(process)):
            self._known[process] = cgroup_of(process, self._cgroups or process / "root/sys/fs/cgroup")
        return self._known[process]
