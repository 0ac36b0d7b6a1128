"""The order in which nodes are tuned and restored. Each pass starts from the stored state alone, as after a crash."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from cephbench.controller.decide.benchmark.decision import decide
from cephbench.controller.decide.snapshot import Create, Delete, NamespaceContents, SaveLedger, SaveState, Snapshot
from cephbench.controller.decide.state import Claim, Ledger, NodeTuning, RunState
from cephbench.objects import tuners
from cephbench.protocol.node.tuning import Setting, TuningOrder, TuningReport
from cephbench.results.outcome import Outcome
from tests.support.specs import OWNER, benchmark, merged, nodes, planned, settings

START = datetime(2026, 1, 1, tzinfo=UTC)
FIELDS = {"cluster": {"osds": {"nodes": 2}, "tuning": {"cpuLatency": "0us", "sysctls": {"vm.swappiness": 1}}}}
POLICY = {"privileged": True, "cpuLatency": True, "sysctls": ["vm.swappiness"]}
PLAN = planned(FIELDS, on=nodes(2, host="one"), policy=POLICY)
OLD = TuningReport(
    settings=[Setting(name="vm.swappiness", value="60"), Setting(name="cpuLatency", value="2000000000")],
    boot_id="one",
    idle_driver="intel_idle",
)
STORED = NodeTuning(before={"n0": OLD, "n1": OLD})
HOLDS = ["node/n0", "node/n1", "host/one"]


def stamped(body, **status):
    return merged(body, {"metadata": {"creationTimestamp": START.isoformat()}, "status": status})


def seen_at(step, tuning=None, seconds=0, **contents):
    state = RunState(plan=PLAN, admitted_at=START, stepped_at=START, tuning=tuning).at(step, START)
    if step == "Release":
        state = state.replace(reached="Tune", outcome=Outcome(reason="Deleted", message="m"), teardown_at=START)
    return Snapshot(
        owner=OWNER,
        settings=settings(),
        now=START + timedelta(seconds=seconds),
        entropy=b"",
        benchmark=merged(benchmark("test", **FIELDS), {"metadata": {"generation": 1}}),
        state=state,
        ledger=Ledger(claims=[Claim(owner=OWNER, holds=HOLDS)]),
        namespace={"metadata": {"name": OWNER.run_namespace}},
        contents=NamespaceContents(**contents),
    )


def settled(seen):
    """Follows the state, by way of its stored form, until a pass leaves it alone or takes another step."""
    decision = decide(seen)
    saved = [action.state for action in decision.actions if isinstance(action, SaveState)]
    if not saved:
        return seen.state, decision
    state = RunState.model_validate_json(saved[0].model_dump_json(exclude_none=True))
    return settled(replace(seen, state=state)) if state.step == seen.state.step else (state, decision)


def orders(decision):
    specs = [a.body["spec"].get("template", a.body)["spec"] for a in decision.actions if isinstance(a, Create)]
    return {s["nodeName"]: TuningOrder.model_validate_json(s["containers"][0]["env"][-1]["value"]) for s in specs}


def ended(*jobs_and_reports):
    jobs = {job["metadata"]["name"]: stamped(job) for job, _ in jobs_and_reports}
    return {"jobs": jobs, "tuning_reports": dict(zip(jobs, (report for _, report in jobs_and_reports), strict=True))}


def running_tuners():
    return [stamped(tuners.tuner(PLAN, node), phase="Running") for node in ("n0", "n1")]


def test_no_node_is_changed_until_the_old_values_of_all_are_stored():
    first, second = ((tuners.reader(PLAN, node), OLD) for node in ("n0", "n1"))
    state, decision = settled(seen_at("Tune", **ended(first)))
    assert (state.tuning, {node: order.action for node, order in orders(decision).items()}) == (None, {"n1": "read"})
    (only,) = decide(seen_at("Tune", **ended(first, second))).actions
    assert only.state.tuning == STORED
    assert [order.action for order in orders(decide(seen_at("Tune", STORED))).values()] == ["hold", "hold"]


def test_daemons_and_status_wait_until_every_node_has_read_back():
    one = {"tuner-0": TuningReport()}
    state, decision = settled(seen_at("Tune", STORED, pods=running_tuners(), tuning_reports=one))
    assert (state.step, decision.status.tuning) == ("Tune", None)
    state, _ = settled(seen_at("Tune", STORED, pods=running_tuners(), tuning_reports=one | {"tuner-1": TuningReport()}))
    assert state.step == "Daemons"
    shown = decide(seen_at("Daemons", state.tuning, pods=running_tuners())).status.tuning
    assert [(t.setting, t.value, t.before, t.nodes, t.idle_driver) for t in shown] == [
        ("vm.swappiness", "1", "60", 2, None),
        ("cpuLatency", "0us", "unlimited", 2, "intel_idle"),
    ]


@pytest.mark.parametrize("step", ["Daemons", "Measure"])
def test_a_run_ends_with_its_tuner(step):
    state, _ = settled(seen_at(step, STORED.replace(applied=True), pods=running_tuners()[:1]))
    assert state.outcome.reason == "TuningFailed"
    assert "n1" in state.outcome.message


def test_a_node_is_restored_once_its_pods_are_gone_even_if_tuning_never_ended():
    _, decision = settled(seen_at("Release", STORED, pods=running_tuners()[1:]))
    assert orders(decision) == {"n0": TuningOrder(action="restore", settings=OLD.settings[:1], boot_id="one")}


def test_a_node_that_is_not_restored_is_tried_again_named_and_kept_from_other_runs():
    reports = {"n0": TuningReport(), "n1": TuningReport(problems=["it will not"])}
    jobs = ended(*((tuners.restorer(PLAN, node, OLD), report) for node, report in reports.items()))
    state, decision = settled(seen_at("Release", STORED, 601, **jobs))
    assert (state.step, decision.status.teardown.nodes_restored) == ("Release", 1)
    assert [a.ref.name for a in decision.actions if isinstance(a, Delete)] == ["restore-tuning-1"]
    assert [a.ledger.claims[0].holds for a in decision.actions if isinstance(a, SaveLedger)] == [HOLDS[1:]]
    assert "n1, which were vm.swappiness = 60 (on n1, it will not)" in decision.status.teardown.leftovers[0]


def test_the_namespace_goes_only_after_every_node_is_restored():
    jobs = ended(*((tuners.restorer(PLAN, node, OLD), TuningReport()) for node in ("n0", "n1")))
    assert settled(seen_at("Release", STORED, **jobs))[0].step == "Remove"
    _, decision = settled(replace(seen_at("Release", STORED), namespace=None, contents=None))
    assert decision.actions[0].body["kind"] == "Namespace"


def test_nothing_is_changed_if_the_old_values_cannot_be_kept():
    huge = OLD.replace(boot_id=random.Random(1).randbytes(2**20).hex())
    state, _ = settled(seen_at("Tune", **ended(*((tuners.reader(PLAN, node), huge) for node in ("n0", "n1")))))
    assert (state.outcome.reason, state.tuning) == ("TooLarge", None)
