"""Nothing is lost in silence, nothing secret is repeated, and a fault is named."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cli import cephbench
from tests.support.imports import fio_workloads
from tests.support.specs import benchmark, workload

SECRET = "hunter2"
HEAD = "[job]\nioengine=rbd\ndirect=1\n"


def run(lines, *words):
    return cephbench("import", "fio", "-", *words, stdin=HEAD + lines.replace("|", "\n"))


def test_all_that_is_dropped_is_listed_and_what_may_change_the_figures_stays_in_the_manifest():
    done = run(
        f"pool={SECRET}|exec_prerun={SECRET}|write_bw_log={SECRET}|rwmixread=70|thinktime=0|cpus_allowed=0|loops=9"
    )
    assert SECRET not in done.stdout + done.stderr
    for name in ("pool", "exec_prerun", "write_bw_log", "rwmixread", "thinktime", "cpus_allowed", "loops"):
        assert f"dropped {name}:" in done.stderr
        assert (f"dropped {name}:" in done.stdout) == (name in ("cpus_allowed", "loops"))


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("size=1.5g", "stdin:4: size: must be a whole number"),
        ("bs=4 k", "no space before a unit"),
        ("bs=4KiB", "fio reads 4KiB as 4000 bytes"),
        ("runtime=5min", "must be a whole time"),
        (f"iodepth=${{{SECRET}}}", "variables and arithmetic"),
        ("iodepht=8", "Did you mean iodepth?"),
        ("RW=write", "Did you mean rw?"),
        ("\xa0bs=4k", "no-break space"),
        ("rw=rw", "no sequential mix"),
        ("rw=randtrim", "nothing is trimmed"),
        ("rw=write:4k", "neither skips nor repeats"),
        ("rw=randrw|bs=4k,64k", "one value for both"),
        ("rw=write|bs=8k,", "no value for writes"),
        ("bsrange=4k-64k", "with bssplit"),
        ("bssplit=4k/50:8k/30", "add up to 100"),
        ("bs=64k|blockalign=4k", "aligned to the smallest"),
        ("bs=2300", "give --storage-class"),
        ("rw=randread|random_distribution=normal:10", "No other can be imported"),
        ("rw=randrw|rate_iops=100,0", "limit both"),
        ("rw=write|fsync=1|iodepth=8", "write iodepth=1"),
        ("iodepth=5000", "[job]: it cannot be imported as concurrency"),
        ("thinktime=10|zonemode=zbd", "no pauses; rate_iops limits it\nstdin:5: zonemode: "),
        ("ioengine=rados", "whole ones"),
        ("ioengine=net", "net makes no load"),
        ("[b]|startdelay=5", "start together"),
        ("[b]|runtime=5", "share a window"),
        ("[b]|bs=8k|[c]|bs=16k", "3 different loads at once"),
        ("[b]|[c]|wait_for=job", "write stonewall"),
        ("[b]|wait_for=job|[c]", "would overlap"),
    ],
)
def test_a_job_that_would_be_misread_is_refused_with_its_cause(lines, said):
    done = run(lines)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
    assert SECRET not in done.stderr


@pytest.mark.parametrize(("text", "said"), [("", "no job"), ("[global]\nbs=4k", "no job"), ("bs=4k", "with a section")])
def test_what_is_no_job_file_is_refused(text, said):
    done = cephbench("import", "fio", "-", stdin=text)
    assert (done.returncode, said in done.stderr) == (2, True)


@pytest.mark.parametrize("command", [("import", "cbt", "-"), ("plan", "--local", "-f", "-")])
def test_a_job_file_that_is_given_to_another_command_is_sent_here(command):
    assert "this is a fio job file" in cephbench(*command, stdin=f"# mine\n\n{HEAD}").stderr


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ({"name": "w", "fio": {"job": HEAD}}, "`cephbench import fio FILE`"),
        (workload(rbd={}, iodepth=8), "concurrency: [8]"),
        (workload(rbd={"iodepth": 8}), "concurrency of the workload itself"),
        (workload(rbd={"operations": ["randrw"]}), "Did you mean randMixed?"),
    ],
)
def test_fios_words_in_a_manifest_are_answered_with_ours(written, said):
    assert said in cephbench("plan", "--local", "-f", "-", stdin=benchmark("b", workloads=[written])).stderr


_NAMES = (
    "rw bs bssplit bsrange iodepth numjobs size filesize nrfiles runtime ramp_time rate rate_iops fsync sync direct"
)
_VALUES = ["", "0", "1", "8k", "-1", "9" * 18 + "p", "50%", "4k/50:8k", "1,", ",", "\x1b[2J", "²", "randrw", "write"]


def test_any_value_imports_or_is_refused():
    codes = []

    @settings(max_examples=60, derandomize=True, deadline=None)
    @given(st.dictionaries(st.sampled_from(_NAMES.split()), st.sampled_from(_VALUES), min_size=1, max_size=2))
    def check(options):
        lines = "\n".join(f"{name}={value}" for name, value in options.items())
        codes.append((done := run(lines)).returncode)
        assert "\x1b" not in done.stdout + done.stderr
        assert done.returncode == 2 or fio_workloads(HEAD + lines)

    check()
    assert codes.count(0) >= 5
