"""Holds the workloads' profiles against the policy, and says which nodes get a profiler."""

from collections.abc import Iterator, Sequence

from cephbench.api.profiles import Profile
from cephbench.api.refusal import Refusal, listing
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.workloads import Workload
from cephbench.api.units import format_duration
from cephbench.plan.checks.permissions import require
from cephbench.plan.lengths import fixed_window
from cephbench.plan.placement import Placement
from cephbench.plan.settings import Policy
from cephbench.protocol.measurement import Point
from cephbench.protocol.node.needs import Need
from cephbench.workloads.registry import KINDS, kinds_in

MAX_PROFILES = 32


def _profiled(spec: BenchmarkSpec) -> Iterator[tuple[str, Workload, Profile]]:
    for path, workload, _ in kinds_in(spec):
        if workload.profile:
            yield f"{path}.profile", workload, workload.profile


def check_profiles(spec: BenchmarkSpec, points: Sequence[Point], policy: Policy) -> None:
    for field, workload, profile in _profiled(spec):
        if not spec.builds_cluster:
            problem = "only a run's own daemons are sampled: remove it, or let the benchmark build a cluster"
            raise Refusal("InvalidSpec", field, problem)
        require(policy.profiles, field, "perf on a daemon", "profiles")
        if profile.daemon not in ("osd", KINDS[workload.engine].daemon):
            users = listing(engine for engine, kind in KINDS.items() if kind.daemon == profile.daemon)
            problem = f"only a workload of {users} keeps an {profile.daemon} at work: use osd"
            raise Refusal("InvalidSpec", f"{field}.daemon", problem)
        window = fixed_window(workload, in_ram=spec.in_ram) - max(
            (fault.after for fault in workload.faults or ()), default=0
        )
        if (profile.duration or 0) > window:
            problem = f"the window leaves {format_duration(window)} to sample: lower or remove it, or raise duration"
            raise Refusal("InvalidSpec", f"{field}.duration", problem)
    if (count := sum(point.profile is not None for point in points)) > MAX_PROFILES:
        remedy = "give the profile to a workload of fewer points"
        problem = f"{count} points would be profiled, and the limit is {MAX_PROFILES}: {remedy}"
        raise Refusal("TooLarge", "spec.workloads", problem)


def profiled_nodes(spec: BenchmarkSpec, placement: Placement) -> list[str]:
    return sorted({node for _, _, profile in _profiled(spec) for node in placement.by_role[profile.daemon]})


def profile_needs(spec: BenchmarkSpec) -> Iterator[Need]:
    for daemon, field in {profile.daemon: field for field, _, profile in _profiled(spec)}.items():
        remedy = "select other nodes, or ask for no profile"
        yield Need(field=field, roles=[daemon], kind="perf", name="cpu-clock", remedy=remedy)
