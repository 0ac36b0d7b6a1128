"""The Event that a benchmark waits for its turn."""

from dataclasses import replace
from datetime import UTC, datetime

from cephbench.api import FINALIZER
from cephbench.controller.decide.benchmark.decision import decide
from cephbench.controller.decide.events import events_between
from cephbench.controller.decide.snapshot import Snapshot
from cephbench.controller.decide.state import Claim, Ledger
from cephbench.plan.facts import Facts
from tests.support.specs import OWNER, benchmark, nodes, settings

NOW = datetime(2026, 1, 1, tzinfo=UTC)
METADATA = OWNER.to_json() | {"generation": 1, "finalizers": [FINALIZER], "creationTimestamp": NOW.isoformat()}
HELD = Ledger(claims=[Claim(owner=OWNER.replace(name="other"), holds=["node/n0"])])


def events_of_two_passes(ledger):
    body, events = benchmark("test") | {"metadata": METADATA}, []
    seen = Snapshot(OWNER, NOW, body, settings(), b"", None, ledger, Facts(nodes=nodes()))
    for _ in range(2):
        status = decide(seen).status
        events += events_between(seen.status, status)
        seen = replace(seen, benchmark=body | {"status": status.to_json()})
    return [event.note for event in events if event.reason == "Queued"]


def test_it_comes_once_and_names_who_is_ahead():
    assert events_of_two_passes(HELD) == ["waiting for its turn, after default/other"]


def test_a_benchmark_that_is_admitted_at_once_has_none():
    assert events_of_two_passes(Ledger()) == []
