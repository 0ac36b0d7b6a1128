"""`compare --fail-on-loss` passes only a new, whole run that has not lost too much."""

import dataclasses
from datetime import UTC, datetime

import pytest

from cephbench.analysis.compare.across_builds import against_reference
from cephbench.api.status.results import Latency
from cephbench.cli.commands.compare import compared, rules
from cephbench.cli.gate import LossGate
from cephbench.exports.zip_file import read_export, write_export
from tests.support.campaigns import build, row, side, verdicts
from tests.support.cli import BENCHMARK_EXPORT, CAMPAIGN_EXPORT, cephbench, stored_in, unwrapped
from tests.support.reports import exported, with_status
from tests.support.specs import merged

STEADY = (1000, 1010, 990, 1005, 995)


def outcome(new, saved, metric="bytesPerSecond"):
    return LossGate(20, 3600).decide(verdicts(against_reference(side("B", *new), side("A", *saved), [metric], 5)))


@pytest.mark.parametrize(
    ("new", "saved", "passed", "told"),
    [
        ((850,), (1000,), True, "proves nothing"),
        ((360,), (1000,), False, "64% slower"),
        ((360,), STEADY, False, "proves nothing"),
        ((900, 910, 890), STEADY, True, "a loss above 20% is ruled out"),
        ((500, 510, 490), STEADY, False, "a loss above 20% is proven"),
        ((600, 1600), STEADY, False, "a loss above 20% is not ruled out"),
        ((build(row(1000, valid=False)),), (1000,), False, "cannot be compared"),
        ((*STEADY, build(failure="DaemonLost")), STEADY, False, "B lacks 1 of 6 builds"),
        ((1000,), (build(row(1000), row(1000, workload="other")),), False, "B has no such point"),
    ],
)
def test_what_passes(new, saved, passed, told):
    found = outcome(new, saved)
    assert (found.passed, told in found.message) == (passed, True), found.message


@pytest.mark.parametrize(("new", "passed"), [((1.0,), True), ((2.6,), False), ((1, 1.01), True), ((1, 2.3), False)])
def test_a_cost_is_lost_by_rising(new, passed):
    sides = ([build(row(write_amplification=value)) for value in each] for each in (new, (2.0, 2.01)))
    assert outcome(*sides, "writeAmplification").passed == passed


def anew(export, **status):
    """The same figures, as if they had just been measured."""
    stored, now = stored_in(export), {"finishedAt": datetime.now(UTC).isoformat()}
    rounds = stored.resource["status"].get("rounds")
    ended = {"rounds": [rounds[0] | now]} if rounds else now
    return write_export(dataclasses.replace(stored, resource=merged(stored.resource, {"status": ended | status})))


def gate(saved, new, *more):
    return cephbench("compare", saved, "-", "--fail-on-loss", "20", *more, stdin=new)


def test_the_outcome_is_the_exit_code_and_opens_the_markdown():
    passed = gate(BENCHMARK_EXPORT, anew(BENCHMARK_EXPORT), "-o", "markdown")
    assert (passed.returncode, passed.stdout[:18]) == (0, "**The gate passes:"), passed.stderr
    noisy = gate(CAMPAIGN_EXPORT, anew(CAMPAIGN_EXPORT), "-o", "json")
    assert (noisy.returncode, "is not ruled out" in unwrapped(noisy.stderr), noisy.stdout[0]) == (3, True, "{")


FAILED = [{"type": "Finished", "status": "True", "reason": "Stopped", "message": "", "observedGeneration": 1}]
FAILED[0]["lastTransitionTime"] = "2020-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("status", "code", "told"),
    [
        ({"finishedAt": stored_in(BENCHMARK_EXPORT).resource["status"]["finishedAt"]}, 2, "the same run"),
        ({"finishedAt": "2020-01-01T00:00:00Z"}, 2, "too old for a gate"),
        ({"observedGeneration": 0}, 2, "has not finished"),
        ({"conditions": []}, 2, "has not finished"),
        ({"conditions": FAILED}, 1, "did not measure everything"),
    ],
)
def test_what_is_stale_or_partial_is_not_judged(status, code, told):
    done = gate(BENCHMARK_EXPORT, anew(BENCHMARK_EXPORT, **status))
    assert (done.returncode, done.stdout, told in done.stderr) == (code, "", True), done.stderr


def test_an_old_run_is_judged_if_that_is_asked_for():
    old = anew(BENCHMARK_EXPORT, finishedAt="2020-01-01T00:00:00Z")
    assert gate(BENCHMARK_EXPORT, old, "--max-age", "900000h").returncode == 0


@pytest.mark.parametrize(
    "words", ["--fail-on-loss nan", "--fail-on-loss 0", "--max-age 1h", "--fail-on-loss 5 --max-age x"]
)
def test_a_bad_limit_is_named(words):
    done = cephbench("compare", BENCHMARK_EXPORT, BENCHMARK_EXPORT, *words.split())
    assert (done.returncode, words.split()[-2] in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "other", [{"operation": "seqRead"}, {"object_size_bytes": 2**24}, {"concurrency": 64}, {"clients": 9}], ids=str
)
def test_an_easier_load_passes_no_gate(other):
    found = outcome((build(row(3000, **other)),), (1000,))
    assert (found.passed, "measured another load" in found.message) == (False, True), found.message


def test_the_same_load_on_another_pool_is_judged():
    assert outcome((build(row(1000, pool="other")),), (1000,)).passed


def test_a_campaign_that_lacks_a_build_is_not_said_to_pass():
    stored = read_export(anew(CAMPAIGN_EXPORT), "new")
    done = gate(CAMPAIGN_EXPORT, write_export(dataclasses.replace(stored, benchmarks=stored.benchmarks[1:])))
    assert (done.returncode, "The gate" in done.stderr, "is not whole" in done.stderr) == (2, False, True)


@pytest.mark.parametrize("limited", [{"offered_ops_per_second": 100}, {"stream_bytes_per_second": 2**20}], ids=str)
def test_a_load_with_a_set_rate_is_judged_by_its_latency_too(limited):
    def run(p99):
        rows = [row(latency_microseconds=Latency(mean=p99 // 2, p99=p99), **limited)]
        return dataclasses.replace(with_status(exported("profile"), results=rows), records=[])

    found = [each.across_builds for each in compared(run(10_000), run(90_000), rules(None, 5))[0]]
    assert not LossGate(20, 3600).decide(found).passed
