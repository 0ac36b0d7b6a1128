"""Fits the loads on volumes to the admin's policy, and refuses those that could not work."""

from collections.abc import Iterator, Sequence

from cephbench.api.refusal import Refusal
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.media import OWN_CLASS
from cephbench.api.units import MIB, format_duration, format_size
from cephbench.plan.checks import shared_storage
from cephbench.plan.checks.permissions import allowed_class
from cephbench.plan.facts import Facts
from cephbench.plan.features.volume_life import most_claimed_bytes
from cephbench.plan.points import least_data
from cephbench.plan.run import RunPlan
from cephbench.plan.settings import Policy
from cephbench.protocol.measurement import LoadLimits, Point
from cephbench.protocol.volumes import PIECE_BYTES, VolumeClaim
from cephbench.workloads.registry import KINDS, claims_of

# Every client has all of the run's volumes at once, and a node can attach only so many.
MAX_CLAIMS = 16
_MODEST_BYTES_PER_SECOND = 100 * MIB


def with_volumes(plan: RunPlan, facts: Facts, policy: Policy) -> RunPlan:
    spec, limits, claims = plan.spec, policy.volume_limits, claims_of(plan.points)
    if not (claims or plan.life_cases):
        return plan
    for point in plan.points:
        if claim := KINDS[point.key.engine].claim(point):
            if claim.storage_class != OWN_CLASS:
                allowed_class(claim.storage_class, _field(spec, point, "storageClasses"), facts.storage_classes, policy)
            _check_room(spec, point, claim, claims[claim])
    if len(claims) > MAX_CLAIMS:
        problem = f"each client would need {len(claims)} volumes, and the limit is {MAX_CLAIMS}: split the benchmark"
        raise Refusal("TooLarge", "spec.workloads", problem)
    points = [
        shared_storage.fitted_to(limits, spec, point, len(plan.points)) if point.key.on_volumes else point
        for point in plan.points
    ]
    for field, problem, setting in _beyond(limits, plan, [point for point in points if point.key.on_volumes]):
        raise Refusal("NotAllowed", field, f"{problem}, or have the admin change policy.volumeLimits.{setting}")
    return plan.replace(points=points, volume_limits=limits)


def _field(spec: BenchmarkSpec, point: Point, name: str) -> str:
    return f"{shared_storage.path_of(spec, point)}.{point.key.engine}.{name}"


def _check_room(spec: BenchmarkSpec, point: Point, claim: VolumeClaim, clients: int) -> None:
    needed, room = point.data_set_bytes or least_data(point), claim.room_for_each(clients)
    if needed > room:
        what = "its dataSet is" if point.data_set_bytes else "its operations in flight need"
        problem = (
            f"a client may use {format_size(room)} of a volume of {format_size(claim.size_bytes)}, and {what}"
            f" {format_size(needed)}: raise size"
        )
        raise Refusal("InvalidSpec", _field(spec, point, "size"), problem)


def claimed_bytes(plan: RunPlan) -> int:
    timed = most_claimed_bytes(life, plan.life_cases) if (life := plan.spec.volume_life) else 0
    return timed + sum(claim.size_bytes * (1 if claim.shared else plan.placement.agents) for claim in plan.claims)


def _beyond(limits: LoadLimits, plan: RunPlan, points: Sequence[Point]) -> Iterator[shared_storage.Excess]:
    for point in points:
        yield from shared_storage.too_deep(limits, plan.spec, [point])
    if (size := claimed_bytes(plan)) > limits.max_bytes:
        problem = f"the run would claim {format_size(size)}, and the limit is {format_size(limits.max_bytes)}"
        if plan.life_cases:
            yield "spec.volumeLife.size", f"{problem}: lower it or atOnce", "maxBytes"
        yield _field(plan.spec, points[0], "size"), f"{problem}: lower it or clients", "maxBytes"
    written = (
        sum(each.pieces_for_each(count) for each, count in claims_of(points).items() if not each.new_file) * PIECE_BYTES
    )
    if (seconds := round(written / _MODEST_BYTES_PER_SECOND)) > (
        1 - shared_storage.SHARE_FOR_POINTS
    ) * limits.max_duration:
        problem = (
            f"each client first writes {format_size(written)}, which at {format_size(_MODEST_BYTES_PER_SECOND)}/s takes"
            f" {format_duration(seconds)} of the run's {format_duration(limits.max_duration)}: give a smaller dataSet"
        )
        yield _field(plan.spec, points[0], "size"), problem, "maxDuration"
    yield from shared_storage.too_long(limits, points)
