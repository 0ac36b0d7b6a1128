"""Before a round's first build: every variant and cell must work on these nodes, and they must be comparable."""

from typing import Literal

from cephbench.analysis.across_builds import pair_points
from cephbench.analysis.figures import applies, needs_histogram
from cephbench.api.base import Json
from cephbench.api.benchmark import BenchmarkSpec
from cephbench.api.campaign_status import Round
from cephbench.api.refusal import Refusal, listing, parse
from cephbench.api.results import describe
from cephbench.controller.decide import fitting
from cephbench.plan.campaign import Arm, Outline, blamed_on
from cephbench.plan.facts import Facts
from cephbench.plan.patches import merge
from cephbench.plan.resolve import resolve
from cephbench.plan.run import Owner, RunPlan
from cephbench.plan.settings import Settings

# A round's rows are in the operator's memory together while it is judged.
MAX_ROWS = 10_000
Chosen = Literal["rook", "direct"] | None


def _leaves_it_to_auto(arm: Arm) -> bool:
    cluster = arm.written.get("cluster", {})
    return cluster.get("provisioner", "auto") == "auto" and "existing" not in cluster


def pinned(arm: Arm, provisioner: Chosen) -> Json:
    pin = provisioner and _leaves_it_to_auto(arm)
    return merge(arm.written, {"cluster": {"provisioner": provisioner}}) if pin else arm.written


def check_round(owner: Owner, outline: Outline, facts: Facts, settings: Settings) -> Chosen:
    """Returns what auto comes to: rook only if every cluster that is built can be on Rook."""
    return _plans(owner, outline, facts, settings)[0]


def planned_round(
    owner: Owner, outline: Outline, facts: Facts, settings: Settings, new: Round, last: Round | None
) -> Round:
    """Settles the provisioner and the nodes for all its builds, which wait for any node that is away."""
    try:
        planned = _on_nodes(new, *_plans(owner, outline, facts, settings))
    except Refusal:
        there = {node.name for node in facts.nodes} - set(fitting.away(facts))
        if last and not there.issuperset(last.nodes or ()):
            return _like(new, last)
        if not fitting.away(facts):
            raise
        planned = _on_nodes(new, *_plans(owner, outline, fitting.all_back(facts), settings))
    # It is compared with the rounds before it, so it must not be smaller.
    if last and not all(map(fitting.covers, planned.node_counts or (), last.node_counts or ())):
        return _like(new, last)
    return planned


def _like(new: Round, last: Round) -> Round:
    return new.but(provisioner=last.provisioner, nodes=last.nodes, node_counts=last.node_counts)


def _on_nodes(new: Round, chosen: Chosen, plans: list[RunPlan]) -> Round:
    nodes = sorted({node.name for plan in plans for node in plan.nodes})
    return new.but(provisioner=chosen, nodes=nodes, node_counts=[fitting.counts(plan.placement) for plan in plans])


def _plans(owner: Owner, outline: Outline, facts: Facts, settings: Settings) -> tuple[Chosen, list[RunPlan]]:

    def plan(arm: Arm, provisioner: Chosen) -> RunPlan:
        with blamed_on(arm):
            return resolve(owner, parse(BenchmarkSpec, pinned(arm, provisioner), new=True), facts, settings)

    chosen: Chosen = None
    plans: list[RunPlan] = []
    for arm in outline.arms:
        plans.append(plan(arm, None))
        _check_size(outline, plans)
    if any(map(_leaves_it_to_auto, outline.arms)):
        chosen = "direct" if any(found.provisioner == "direct" for found in plans) else "rook"
        plans = [plan(arm, chosen) for arm in outline.arms]
    for arm, found in zip(outline.arms, plans, strict=True):
        with blamed_on(arm):
            _check_metrics(outline, found)
    for pair in outline.pairs:
        with blamed_on(outline.arms[pair.arm]):
            _check_pair(outline, plans[pair.arm], plans[pair.reference], outline.arms[pair.reference].label)
    return chosen, plans


def _check_size(outline: Outline, plans: list[RunPlan]) -> None:
    if (rows := sum(len(plan.points) for plan in plans) * outline.spec.builds) > MAX_ROWS:
        problem = (
            f"the builds' points come to {rows} rows or more, and a round may have {MAX_ROWS}: shorten a list, or"
            " split the campaign"
        )
        raise Refusal("TooLarge", "spec.builds", problem)


def _check_metrics(outline: Outline, plan: RunPlan) -> None:
    if not plan.points:
        raise Refusal("InvalidSpec", "spec.workloads", "a campaign compares workloads: add one, or use a CephBenchmark")
    for metric in outline.spec.metrics:
        if metric == "efficiency.ratio" and not plan.spec.baseline:
            raise Refusal("InvalidSpec", "spec.metrics", f"{metric} needs a ceiling: add baseline to the template")
        if metric != "writeAmplification" and not any(applies(metric, point.key) for point in plan.points):
            raise Refusal("InvalidSpec", "spec.metrics", f"no workload has the figure {metric}: choose another")
        if metric == "writeAmplification" and not plan.metered:
            problem = "writeAmplification needs a write workload, on OSDs with block devices such as cluster.osds.file"
            raise Refusal("InvalidSpec", "spec.metrics", problem)
        if needs_histogram(metric) and all(point.key.engine == "radosBench" for point in plan.points):
            raise Refusal(
                "InvalidSpec", "spec.metrics", f"radosBench gives no {metric}: use engine native, or the mean"
            )


def _check_pair(outline: Outline, plan: RunPlan, reference: RunPlan, label: str) -> None:
    pairs = pair_points([point.key for point in plan.points], [point.key for point in reference.points])
    alone = [describe(point) for ours, theirs in pairs if not (ours and theirs) and (point := ours or theirs)]
    if len(alone) == len(pairs) or (alone and outline.spec.fail_on):
        problem = (
            f"against {label}, these points have no partner: {listing(alone, 3, '; ')}. Give both sides the same"
            " workload names, and the same values on each axis that has several"
        )
        raise Refusal("InvalidSpec", "spec.workloads", problem)
    sizes = [[pool.size for pool in side.pools] for side in (plan, reference) if side.pools and not side.spec.pools]
    if len(sizes) == 2 and sizes[0] != sizes[1]:
        problem = (
            f"the default pool would keep {sizes[0][0]} copies here and {sizes[1][0]} in {label}, which would be taken"
            " for the effect of the rest: name a pool that fits both"
        )
        raise Refusal("InvalidSpec", "spec.pools", problem)
