"""`run --local` keeps what has finished, however it is cut short."""

import functools
import json
import os
import pty
import signal
import subprocess
import time

import pytest

from tests.support.cli import started, stored_in, succeeding, unwrapped
from tests.support.kubectl import eventually
from tests.support.specs import benchmark, osds, workload

BRIEF = {"warmup": "0.5s", "duration": "1s", "clients": [1], "concurrency": [4], "rados": {"objectSizes": ["64Ki"]}}


def small(repetitions, **fields):
    load = workload(**BRIEF | fields, repetitions=repetitions)
    return benchmark("here", **osds(nodes=1, file={"size": "1Gi"}), workloads=[load])


def start(tmp_path, manifest, folder=None, **options):
    (tmp_path / "m.json").write_text(json.dumps(manifest))
    words = ("run", "--local", "-f", tmp_path / "m.json", "-o", "json", "--export", tmp_path / "out.zip")
    return started(*words, env={"TMPDIR": str(folder or tmp_path), "TERM": "xterm"}, **options)


def read_until(process, words):
    assert any(words in line for line in process.stderr)


def trials_in(export):
    return json.loads(succeeding("results", export, "--of", "trials", "-o", "json"))


def test_ctrl_c_keeps_the_finished_trials_however_often_it_is_pressed(tmp_path):
    with start(tmp_path, small(30), start_new_session=True) as process:
        read_until(process, "Running, 1/30")

        def pressed():
            os.killpg(process.pid, signal.SIGINT)
            return (tmp_path / "out.zip").exists() or process.poll() is not None

        eventually(pressed, "the export", 120, pause=0.05)
        out = process.communicate(timeout=120)[0]
    assert process.returncode in (130, -signal.SIGINT)
    status = json.loads(out)["status"]
    (row,) = status["results"]
    assert 1 <= row["trials"] == len(trials_in(tmp_path / "out.zip")) < 30
    assert f"(Interrupted): SIGINT stopped it after {row['trials']} of 30" in succeeding("why", tmp_path / "out.zip")


@pytest.mark.thorough
def test_sigusr1_lets_the_trial_under_way_end(tmp_path):
    # Reads leave nothing to remove between trials, so the signal comes in the middle of the second.
    reads = small(30, duration="12s", dataSet="16Mi", rados={"operations": ["randRead"], "objectSizes": ["64Ki"]})
    with start(tmp_path, reads) as process:
        read_until(process, "Running, 1/30")
        time.sleep(5)
        process.send_signal(signal.SIGUSR1)
        out, err = process.communicate(timeout=120)
    assert process.returncode == 1, err
    status = json.loads(out)["status"]
    (row,) = status["results"]
    assert (status["phase"], row["trials"], len(trials_in(tmp_path / "out.zip"))) == ("Stopped", 2, 2)
    assert row["evidence"]["CutShort"] == "It had 2 of at least 30 trials."


@pytest.mark.thorough
def test_sigusr1_ends_a_round(tmp_path):
    spec = {"builds": 2, "template": {"spec": small(1)["spec"]}, "matrix": {"workloads.w.concurrency": [1, 4]}}
    with start(tmp_path, benchmark("both") | {"kind": "CephBenchmarkCampaign", "spec": spec}) as process:
        read_until(process, "Running, 1/4")
        process.send_signal(signal.SIGUSR1)
        out, err = process.communicate(timeout=120)
    assert process.returncode == 1, err
    status = json.loads(out)["status"]
    assert (status["phase"], status.get("comparisons")) == ("Stopped", None)
    assert status["rounds"][0]["message"].startswith("it was stopped after 1 of 4 builds")
    assert len(trials_in(tmp_path / "out.zip")) == 1


@pytest.mark.thorough
def test_sigterm_keeps_the_finished_builds(tmp_path):
    spec = {"builds": 2, "template": {"spec": small(1)["spec"]}, "matrix": {"workloads.w.concurrency": [1, 4]}}
    with start(tmp_path, benchmark("both") | {"kind": "CephBenchmarkCampaign", "spec": spec}) as process:
        read_until(process, "Running, 1/4")
        process.terminate()
        out, err = process.communicate(timeout=120)
    assert process.returncode == 143, err
    assert json.loads(out)["status"]["rounds"][0]["message"] == "SIGTERM stopped it after 1 of 4 builds"
    assert len(trials_in(tmp_path / "out.zip")) == 1
    assert "SIGTERM stopped it" in succeeding("report", tmp_path / "out.zip", "-o", "markdown")


@pytest.mark.thorough
def test_a_hangup_that_takes_the_terminal_still_writes_the_export(tmp_path):
    ours, theirs = pty.openpty()
    # Under nohup the command would inherit the wish to ignore it.
    heeding = functools.partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    with start(tmp_path, small(30), stdout=theirs, stderr=theirs, preexec_fn=heeding) as process:
        os.close(theirs)
        shown = b""
        while b"1/30" not in shown:
            shown += os.read(ours, 65536)
        os.close(ours)
        process.send_signal(signal.SIGHUP)
        assert process.wait(timeout=120) == 129
    assert trials_in(tmp_path / "out.zip")


@pytest.mark.thorough
def test_it_runs_to_its_end_when_nobody_reads_stderr(tmp_path):
    (folder := tmp_path / "caf\N{LATIN SMALL LETTER E WITH ACUTE}").mkdir()
    with start(tmp_path, small(2), folder) as process:
        process.stderr.readline()
        process.stderr.close()
        assert json.load(process.stdout)["status"]["phase"] == "Succeeded"
        assert process.wait(timeout=120) == 0
    assert len(trials_in(tmp_path / "out.zip")) == 2


@pytest.mark.thorough
def test_a_stop_before_any_result_leaves_an_earlier_export_alone(tmp_path):
    (tmp_path / "out.zip").write_text("earlier")
    with start(tmp_path, small(1)) as process:
        process.stderr.readline()
        process.terminate()
        assert "was not written" in process.communicate(timeout=120)[1]
    assert (process.returncode, (tmp_path / "out.zip").read_text()) == (143, "earlier")


@pytest.mark.thorough
@pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")
def test_a_disk_that_fills_is_named(tmp_path):
    (folder := tmp_path / "small").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1200m", "tmpfs", folder], check=True)
    try:
        with start(tmp_path, small(30), folder) as process:
            read_until(process, "Running, 1/30")
            subprocess.run(["mount", "-o", f"remount,size={_used(folder) + 2**20}", folder], check=True)
            out = process.communicate(timeout=300)[0]
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
    assert process.returncode == 1
    assert f"{folder}, which holds the OSDs' files, ran out of space" in unwrapped(out)
    assert stored_in(tmp_path / "out.zip").resource["status"]["results"]


def _used(folder):
    found = os.statvfs(folder)
    return (found.f_blocks - found.f_bfree) * found.f_frsize
