"""What status, Events and the command line say of a result or a failure."""

import pytest

from cephbench.analysis.compare.expectations import judge
from cephbench.api.refusal import parse
from cephbench.api.spec.rules import Expect
from cephbench.api.status.results import Latency
from cephbench.api.text import followed, quoted, shortened
from cephbench.cli.output.advice import next_step
from cephbench.controller.decide.pods import exit_message
from cephbench.results import answer
from cephbench.results.outcome import success
from tests.support.campaigns import row
from tests.support.reports import exported, with_status, with_void
from tests.support.specs import ROOT

# What `ceph-osd --mkfs` of Ceph 16 wrote, given write_bufer_size.
BAD_OPTION = (ROOT / "tests/data/osd-with-a-bad-option.txt").read_text()


def ended(code, output, reason="Error"):
    state = {"terminated": {"exitCode": code, "reason": reason, "message": output}}
    pod = {"metadata": {"name": "osd-0"}, "spec": {}, "status": {"containerStatuses": [{"state": state}]}}
    return exit_message([pod])


@pytest.mark.parametrize(
    ("rule", "told"),
    [
        ({"metric": "latencyMicroseconds.p99", "atMost": "10ms"}, "p99 was 2.16 s; the limit is 10 ms"),
        ({"metric": "bytesPerSecond", "atLeast": "100Mi"}, "throughput was 95.4 MiB/s; it must be at least 100 MiB/s"),
        ({"metric": "latencyMicroseconds.p50", "atMost": "1s"}, "median latency was not measured; the limit is 1 s"),
        ({"metric": "opsPerSecond", "atLeast": 1, "atMost": 20}, "rate was 23.8 op/s; it must be 1 op/s to 20 op/s"),
    ],
)
def test_a_missed_rule_is_told_in_human_units(rule, told):
    slow = row(ops_per_second=23.8, latency_microseconds=Latency(mean=1, p99=2_164_261))
    assert judge(parse(Expect, {"name": "x"} | rule), [slow]).message == f"{told} (w on default, write 4Mi 3x16)"


def test_one_of_a_thing_is_singular():
    assert success(1, 1).message == "measured 1 point in 1 trial"


def test_a_bad_option_is_quoted_and_not_taken_for_a_bad_disk_or_too_little_memory():
    message = ended(250, BAD_OPTION)
    (line,) = message.splitlines()[1:]
    assert line.removeprefix("> ") in BAD_OPTION.splitlines()
    assert line.endswith("Can't parse option write_bufer_size")
    assert "Correct it in cluster.config" in next_step("DaemonLost", message)


def test_the_last_lines_are_whole_and_have_no_colours():
    output = "".join(line for line in BAD_OPTION.splitlines(keepends=True) if "option" not in line)
    lines = [line.removeprefix("> ") for line in ended(250, output).splitlines()[1:]]
    assert "\x1b[0;31m" in output
    assert lines[-1].endswith("-1  ** ERROR: error creating empty object store in /data/osd: (5) Input/output error")
    assert [line[:5] for line in lines] == ["2027-"] * 5


def test_the_line_that_the_kubelet_has_cut_is_left_out():
    tail = ("x" * 3000 + " rest of a line\nthe last line\n")[-2048:]
    assert ended(1, tail) == "pod osd-0 exited with 1 (Error)\n> the last line"


@pytest.mark.parametrize(
    ("message", "step"),
    [
        (ended(137, "", "OOMKilled"), "It ran out of memory"),
        (ended(137, ""), "It was killed"),
        (ended(134, "a.cc: 7: FAILED ceph_assert(r == 0)\n" + " 1: frame\n" * 30), "Ceph crashed"),
        (ended(1, "bluefs enospc"), "Its storage was full"),
        (ended(250, "something else"), "{again}"),
    ],
)
def test_the_advice_fits_the_way_that_a_daemon_ended(message, step):
    assert next_step("DaemonLost", message).startswith(step)


def test_nothing_is_added_to_a_quoted_line_and_no_word_is_cut():
    assert followed("it ended" + quoted("one\n"), "More") == "it ended\n> one\nMore"
    assert followed("it ended", "More") == "it ended. More"
    assert shortened("the rate was 123,456 op/s", 20) == "the rate was ..."
    assert len(shortened("x" * 50, 20)) == 20


def test_the_first_line_of_the_answer_is_the_first_loads_rate():
    run = exported("every-layer")
    assert answer.of_benchmark(run.status)[:2] == ["120 MiB/s write 1Mi", "objects on ec21, write 1Mi 2x4: 120 MiB/s"]
    assert answer.of_benchmark(with_status(run, results=None).status) == ["4,990 MiB/s seqWrite 4Mi, raw"]
    assert answer.of_benchmark(exported("conditions").status)[0] == "295 op/s write 4Ki within the target"


def test_the_first_line_of_the_answer_is_the_comparison_that_was_asked_for():
    status = with_status(exported("conditions"), capacity=None).status
    assert answer.of_benchmark(status)[0] == "concurrency=8 2.21 times as fast, not proven"


def test_a_void_row_gives_the_answer_no_figure():
    first, second, *_ = answer.of_benchmark(with_void(exported("every-layer"), 0).status)
    assert (first, second) == ("138 MiB/s seqRead 1Mi", "objects on ec21, write 1Mi 2x4: void")


def test_a_campaigns_answer_says_when_its_figure_is_not_proven():
    found = exported("campaign")
    loss = found.status.comparisons[0].replace(variant="pr", cell=None, metric="opsPerSecond", ratio=0.361)
    for verdict, told in (("Inconclusive", "pr 64% slower, not proven"), ("Worse", "pr 64% slower")):
        status = found.status.replace(comparisons=[loss.replace(verdict=verdict)])
        assert answer.of_campaign(status, found.resource["spec"])[0] == told
