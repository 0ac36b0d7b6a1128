"""Stored state that cannot be read, and faults of the operator's own, harm only the benchmark that they belong to."""

import asyncio
import contextlib
import json

import pytest

from cephbench.api.refusal import parse
from cephbench.controller.benchmark import reconcile
from cephbench.controller.campaign import reconcile as campaigns
from cephbench.controller.decide.benchmark import status
from cephbench.kube.client import Kube
from cephbench.plan.run import Owner
from cephbench.plan.settings import Settings
from cephbench.results import judgement
from tests.support.campaigns import campaign, campaign_when
from tests.support.control_plane import SYSTEM
from tests.support.kubectl import condition, eventually
from tests.support.operator_state import at_rest, claims, store, stored
from tests.support.specs import benchmark, merged, workload
from tests.support.stand_in import StandIn

SMALL = {"cluster": {"osds": {"nodes": 1}}, "workloads": [workload(repetitions=1)]}
NEWER_FIELD = {"plan": {"spec": {"ofANewerRelease": 1}}}


def started(kubectl, name, **fields):
    """The conductor, and the name of the run's state."""
    uid = kubectl.apply(benchmark(name, **SMALL | fields))["metadata"]["uid"]
    return StandIn(kubectl, name), f"run-{uid}"


@contextlib.contextmanager
def stopped(operator):
    operator.kill()
    try:
        yield
    finally:
        operator.start()


def passes(kubectl, operator, name, until, kind="cb"):
    """The operator's passes over one resource, in this process, until `until` holds for it."""
    text = kubectl.get("-n", SYSTEM, "configmap", "cephbench-settings")["data"]["settings.json"]
    settings = parse(Settings, json.loads(text))
    owner = Owner.model_validate(kubectl.get(kind, name)["metadata"])

    async def run():
        kube = await Kube.connect(kubeconfig=str(operator.kubectl.kubeconfig))
        reconciler = reconcile.Reconciler(kube, settings, lambda _: None, lambda _: None)
        reconciler = reconciler if kind == "cb" else campaigns.CampaignReconciler(kube, settings)
        try:
            async with asyncio.timeout(90):
                while not until(found := kubectl.get(kind, name)):
                    for _ in range(3):
                        # As the work queue does.
                        with contextlib.suppress(Exception):
                            await reconciler.reconcile(owner)
                return found
        finally:
            await kube.close()

    return asyncio.run(run())


def is_let_go(found):
    return "finalizers" not in found["metadata"]


def broken(*_):
    raise MemoryError


@pytest.fixture
def _impatient(monkeypatch):
    monkeypatch.setattr("cephbench.controller.runtime.work_queue.GIVE_UP_SECONDS", 0)


def test_an_unreadable_state_or_claim_stops_nothing_else_and_may_pass(kubectl, operator):
    conductor, name = started(kubectl, "odd")
    state, ledger = stored(kubectl, name), stored(kubectl, "ledger")
    try:
        with stopped(operator):
            store(kubectl, name, merged(state, NEWER_FIELD))
            store(kubectl, "ledger", ledger | {"claims": [ledger["claims"][0] | {"holds": "all"}]})
        kubectl.apply(benchmark("next", **SMALL))
        kubectl.until("next", lambda status: "its turn" in status["progress"]["waitingFor"], "the queue")
        assert claims(kubectl) == ledger["claims"]
        eventually(lambda: "ofANewerRelease" in condition(kubectl.get("cb", "odd"), "Ready")["message"], "the reason")
    finally:
        store(kubectl, name, state)
    conductor.finish()
    assert at_rest(kubectl, "odd")["status"]["phase"] == "Succeeded"


@pytest.mark.usefixtures("_impatient")
@pytest.mark.parametrize("fault", ["newer field", pytest.param("exception", marks=pytest.mark.thorough)])
def test_a_run_over_which_every_pass_fails_is_torn_down(kubectl, operator, monkeypatch, fault):
    _, name = started(kubectl, "odd")
    with stopped(operator):
        if fault == "exception":
            monkeypatch.setattr(status, "of_run", broken)
        else:
            store(kubectl, name, merged(stored(kubectl, name), NEWER_FIELD))
        ended = passes(kubectl, operator, "odd", is_let_go)
    assert (ended["status"]["phase"], condition(ended, "Finished")["reason"]) == ("Failed", "OperatorError")
    assert ("MemoryError" if fault == "exception" else "ofANewerRelease") in condition(ended, "Ready")["message"]
    assert not claims(kubectl)
    assert not kubectl.get("namespace", ended["status"]["runNamespace"])


@pytest.mark.thorough
@pytest.mark.usefixtures("_impatient")
def test_a_run_whose_state_is_past_reading_loses_its_pods_and_its_nodes(kubectl, operator):
    _, name = started(kubectl, "odd")
    state = stored(kubectl, name)
    with stopped(operator):
        store(kubectl, name, state | {"version": 99})
        ended = passes(kubectl, operator, "odd", lambda _: not claims(kubectl)[0]["holds"])
        store(kubectl, name, state)
    assert condition(ended, "Stalled")["reason"] == "OperatorError"
    assert not kubectl.items("-n", ended["status"]["runNamespace"], "pods")
    assert condition(at_rest(kubectl, "odd"), "Stalled")["reason"] == "RunNamespaceLost"


@pytest.mark.thorough
@pytest.mark.usefixtures("_impatient")
def test_a_campaign_and_an_unstarted_benchmark_say_why_their_passes_fail(kubectl, operator, monkeypatch):
    with stopped(operator):
        kubectl.apply(campaign("odd", suspend=True), benchmark("odd"))
        monkeypatch.setattr(campaigns.rounds, "decide", broken)
        monkeypatch.setattr(status, "planned", broken)
        for kind in ("cb", "cbc"):
            ended = passes(kubectl, operator, "odd", lambda f: f["status"].get("phase") and is_let_go(f), kind)
            assert condition(ended, "Stalled")["reason"] == "OperatorError"
    campaign_when(kubectl, "odd", lambda status: status["phase"] == "Suspended", "the campaign to recover")
    assert kubectl.get("cb", "odd")["status"]["phase"] == "Failed"


def test_a_passing_failure_is_not_the_judgement_for_good(kubectl, operator, monkeypatch):
    def fails(*_):
        raise OSError("no memory to spare")

    rules = {"compare": [{"axis": "concurrency", "reference": 1}]}
    conductor, _ = started(kubectl, "judged", workloads=[workload(concurrency=[1, 2], repetitions=2)], **rules)
    with stopped(operator):
        conductor.finish()
        monkeypatch.setattr(judgement, "contrasts_along", fails)
        assert condition(passes(kubectl, operator, "judged", is_let_go), "Ready")["reason"] == "NotJudged"
    eventually(lambda: kubectl.get("cb", "judged")["status"]["phase"] == "Succeeded", "another judgement")
    assert len(kubectl.get("cb", "judged")["status"]["comparisons"]) == 1
