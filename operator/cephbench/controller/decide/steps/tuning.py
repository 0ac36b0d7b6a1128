"""Tunes the nodes, and restores them.

Every node's old values are stored before any node is changed. So nodes that share a kernel never take each other's
change for the old value, and whatever dies, the run's state has all that it takes to undo it.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from cephbench.api.base import Json
from cephbench.api.reference import is_deleting
from cephbench.api.refusal import listing
from cephbench.api.status.benchmark import MAX_LISTED
from cephbench.api.tuning import CPU_LATENCY, Tuned
from cephbench.controller.decide import pods
from cephbench.controller.decide.snapshot import NamespaceContents, Snapshot, StepResult, create, fail
from cephbench.controller.decide.state import NodeTuning, RunState
from cephbench.controller.decide.steps import node_jobs
from cephbench.objects import media, tuners
from cephbench.plan.checks.limits import MAX_STORED_BYTES, packed
from cephbench.protocol.node.tuning import TuningReport

# The state has to fit its ConfigMap even if every node has something to say.
_MOST_EXPLAINED = 20


def _problems(jobs: node_jobs.NodeJobs[TuningReport]) -> dict[str, str]:
    """Each node's problem, with the node's name, which a report lacks."""
    return {node: f"on {node}, {why}" if node in jobs.reports else why for node, why in jobs.problems.items()}


def _tuners(state: RunState, contents: NamespaceContents) -> dict[str, Json | None]:
    """Each node's tuner. A node with nothing to set but in its pods' networks has none."""
    plan, by_name = state.plan, {pods.name(pod): pod for pod in contents.pods}
    before = state.tuning.before if state.tuning else {}
    nodes = (node for node, report in before.items() if not all(setting.in_pod for setting in report.settings))
    return {node: by_name.get(media.job_name(plan, tuners.TUNER, node)) for node in nodes}


def _failure(problems: Iterable[str]) -> StepResult:
    return fail("TuningFailed", f"spec.cluster.tuning: {listing(problems, 3, '; ')}")


def advance(seen: Snapshot, state: RunState, contents: NamespaceContents) -> StepResult:
    plan = state.plan
    if not state.tuning:
        nodes = [node.name for node in plan.nodes if tuners.asked_on(plan, node.name)]
        reports = contents.tuning_reports
        jobs = node_jobs.run(plan, contents, tuners.READER, nodes, reports, partial(tuners.reader, plan))
        if jobs.problems:
            return _failure(_problems(jobs).values())
        if jobs.pending:
            return jobs.wait("the kernel settings to be read")
        if len(packed(remembered := state.replace(tuning=NodeTuning(before=jobs.reports)))) > MAX_STORED_BYTES:
            problem = "the run's state has no room for the old values: use fewer nodes, devices or settings"
            return fail("TooLarge", f"spec.cluster.tuning: {problem}")
        return StepResult(state=remembered)
    found = _tuners(state, contents)
    if ended := [pod for pod in found.values() if pod and pods.has_ended(pod)]:
        return _failure(pods.exit_message([pod]) for pod in ended)
    if pending := [node for node, pod in found.items() if not (pod and pods.name(pod) in contents.tuning_reports)]:
        made = [tuners.tuner(plan, node) for node in pending if not found[node]]
        waiting_for = pods.blocked_reason(contents.pods) or f"{listing(pending, 4)} to be tuned"
        return StepResult(create(made), waiting_for=waiting_for)
    held = state.tuning.replace(applied=True)
    return StepResult(state=state.at("Baseline" if plan.spec.baseline else "Daemons", seen.now, tuning=held))


def lost(state: RunState, contents: NamespaceContents) -> StepResult | None:
    """Without its tuner a node's CPUs may sleep again, and nothing watches the rest. No later trial would be true."""
    for node, pod in _tuners(state, contents).items() if state.tuning and state.tuning.applied else ():
        if not pod or is_deleting(pod):
            return _failure([f"the pod that held it on {node} was deleted"])
        if pods.has_ended(pod):
            return _failure([pods.exit_message([pod])])
    return None


def nodes_left(state: RunState) -> list[str]:
    tuning = state.tuning
    return [node for node in tuning.before if node not in tuning.restored] if tuning else []


def nodes_changed(state: RunState) -> list[str]:
    """Those of the nodes left that stay changed even once the run's pods and media are gone."""
    return [node for node in nodes_left(state) if state.tuning and state.tuning.before[node].lasting]


def restore(state: RunState, contents: NamespaceContents, busy: set[str]) -> tuple[StepResult, list[Json]]:
    """Restores each node once its pods have stopped. Also returns the Jobs that failed, which are due another try."""
    assert state.tuning
    tuning, changed = state.tuning, nodes_changed(state)
    free = [node for node in nodes_left(state) if node not in busy]
    due = [node for node in free if node in changed]
    plan, reports = state.plan, contents.tuning_reports
    jobs = node_jobs.run(
        plan, contents, tuners.RESTORER, due, reports, lambda node: tuners.restorer(plan, node, tuning.before[node])
    )
    restored = sorted({*tuning.restored, *jobs.succeeded, *(node for node in free if node not in changed)})
    troubled = [(node, why) for node, why in (tuning.problems | _problems(jobs)).items() if node not in restored]
    problems = dict(sorted(troubled)[:_MOST_EXPLAINED])
    if (progress := tuning.replace(restored=restored, problems=problems)) != tuning:
        return StepResult(state=state.replace(tuning=progress)), []
    waiting_for = f"the kernel settings of {listing(due, 4)} to be restored" if due else None
    if problems:
        waiting_for = f"another try to restore kernel settings ({listing(problems.values(), 3, '; ')})"
    return StepResult(create(jobs.to_create), waiting_for=waiting_for), jobs.failed


def unrestored(state: RunState) -> list[str]:
    """What is not restored, in words, with the values to set by hand."""
    tuning = state.tuning or NodeTuning(before={})
    return [
        f"the kernel settings of {node}, which were "
        + listing((f"{each.title} = {each.shown}" for each in tuning.before[node].lasting), 12)
        + (f" ({tuning.problems[node]})" if node in tuning.problems else "")
        for node in nodes_changed(state)
    ]


def shown(state: RunState) -> list[Tuned] | None:
    """The entries of status.tuning, once every tuner has read back just what was asked for."""
    if not (state.tuning and state.tuning.applied):
        return None
    nodes: defaultdict[Tuned, set[str]] = defaultdict(set)
    for node, report in state.tuning.before.items():
        for asked, old in zip(tuners.asked_on(state.plan, node), report.settings, strict=False):
            entry = Tuned(
                setting=asked.name,
                scope="Device" if asked.medium else "Pod" if asked.in_pod else "Node",
                value=asked.shown,
                before=old.shown,
                nodes=0,
                idle_driver=report.idle_driver if asked.name == CPU_LATENCY else None,
            )
            nodes[entry].add(node)
    return [entry.replace(nodes=len(names)) for entry, names in nodes.items()][:MAX_LISTED]
