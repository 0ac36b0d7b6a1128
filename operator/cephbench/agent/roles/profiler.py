"""Samples the stacks of one of this run's daemons. It needs root, and to see the node's processes."""

import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from cephbench.agent.roles import perf
from cephbench.agent.runtime.step import StepContext, StepFailed, UnknownStep
from cephbench.agent.system.processes import find_daemons, find_osds
from cephbench.analysis.measure.window import Window
from cephbench.analysis.parsers.perf_stacks import Frames, bounded, is_unresolved
from cephbench.protocol import steps
from cephbench.protocol.profiles import KERNEL_MARK, Profiled, TakeProfile

# The samples of each busy core, whatever the duration. That bounds the data, and gives a short profile enough.
_SAMPLES = 3000
_FASTEST_HERTZ = 999


class Profiler:
    def carry_out(self, step: steps.Step, task: StepContext) -> steps.Answer:
        if not isinstance(step, steps.ProfilerStep):
            raise UnknownStep("profiler", step)
        if isinstance(step, steps.Idle):
            return steps.Done()
        try:
            return take(step, task)
        except (StepFailed, OSError, subprocess.SubprocessError) as error:
            return Profiled(problem=str(error)[:1000])


def _daemons(step: TakeProfile) -> dict[Path, str]:
    if step.daemon == "osd":
        return {process: f"osd.{osd}" for osd, process in find_osds(step.fsid).items() if osd == step.osd}
    if step.daemon == "mds":
        return {process: f"mds.{name}" for name, process in find_daemons("ceph-mds", step.fsid)}
    return {process: "rgw" for _, process in find_daemons("radosgw", step.fsid)}


def take(step: TakeProfile, task: StepContext) -> Profiled:
    window = Window(time.monotonic() + step.opens_in_seconds, step.duration_seconds)
    if not (daemons := _daemons(step)):
        raise StepFailed(f"no {step.daemon} of this cluster was found among the node's processes")
    # The rate is odd, so as not to keep step with a timer.
    hertz = min(round(_SAMPLES / window.seconds) - 1 | 1, _FASTEST_HERTZ)
    with tempfile.TemporaryDirectory(prefix="cephbench-profile-") as folder:
        seconds = perf.record(list(daemons), window, hertz, Path(folder), task)
        by_pid = perf.read_back(next(iter(daemons)), Path(folder), task)
    busiest = max(daemons, key=lambda process: sum(by_pid.get(int(process.name), {}).values()))
    counts: Mapping[Frames, int] = by_pid.get(int(busiest.name), {})
    _check_kernel_names(counts)
    stacks = bounded(counts) if counts else None
    return Profiled(daemon=daemons[busiest], hertz=hertz, seconds=round(seconds, 3), stacks=stacks)


def _check_kernel_names(counts: Mapping[Frames, int]) -> None:
    """Without names, the kernel's networking would pass for something else."""
    kernel = [frame for frames in counts for frame in frames if frame.endswith(KERNEL_MARK)]
    if kernel and all(map(is_unresolved, kernel)):
        raise StepFailed("the kernel's functions have no names: see kernel.kptr_restrict")
