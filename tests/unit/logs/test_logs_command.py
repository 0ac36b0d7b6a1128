import gzip
import io
import zipfile
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from cephbench.exports.zip_file import write_export
from cephbench.logs.captures import ContainerLog, LogCapture
from tests.support.cli import BENCHMARK_EXPORT, CAMPAIGN_EXPORT, cephbench, stored_in, succeeding

PODS = ("osd-1", "osd-10", "rook-ceph-osd-1-5d96d-6rkpv", "mon-a")


def capture(summary):
    logs = [ContainerLog(pod=pod, container="main", node="a", text=f"\x1b[0;31msaid by {pod}\x1b[0m") for pod in PODS]
    return LogCapture(kind="stall", at=datetime(2026, 1, 2, tzinfo=UTC), summary=summary, covers=[], logs=logs).packed()


@pytest.fixture(scope="module")
def export():
    stored = stored_in(CAMPAIGN_EXPORT)
    first, *between, last = stored.benchmarks
    builds = [replace(first, logs=[capture("One"), capture("Two")]), *between, replace(last, logs=[capture("Three")])]
    return write_export(replace(stored, benchmarks=builds))


def test_a_campaigns_incidents_are_numbered_through_its_builds(export):
    name = stored_in(CAMPAIGN_EXPORT).benchmarks[-1].resource["metadata"]["name"]
    headings = succeeding("logs", "-", "--list", stdin=export).splitlines()
    assert headings[2:] == [f"=== Incident 3, in {name} at 2026-01-02 00:00:00 UTC. Three"]
    shown = succeeding("logs", "-", "--incident", 2, "--pod", "osd.1", stdin=export).splitlines()
    assert [line.split()[-1] for line in shown if line.startswith(("=", "said"))] == ["Two", PODS[0], PODS[2]]


@pytest.mark.parametrize("words", [("--incident", "4"), ("--pod", "osd.2")])
def test_asking_for_what_is_not_there_is_an_error(export, words):
    done = cephbench("logs", "-", *words, stdin=export)
    assert (done.returncode, done.stdout, words[0] in done.stderr) == (2, "", True)


def test_an_export_of_the_first_release_has_none():
    done = cephbench("logs", BENCHMARK_EXPORT)
    assert (done.returncode, done.stdout, "has no logs" in done.stderr) == (0, "", True)


def test_a_damaged_or_huge_capture_hides_no_other():
    logs = [b"", b"not gzip", gzip.compress(b" " * 2**25 + gzip.decompress(capture("Huge")), 1), capture("Sound")]
    done = cephbench("logs", "-", "--list", stdin=write_export(replace(stored_in(BENCHMARK_EXPORT), logs=logs)))
    assert (done.stderr.count("are damaged"), done.stdout.split()[-1]) == (3, "Sound")


def test_an_export_without_its_logs_gives_the_same_results(export):
    with zipfile.ZipFile(io.BytesIO(export)) as whole, zipfile.ZipFile(bare := io.BytesIO(), "w") as copy:
        for name in (name for name in whole.namelist() if "logs/" not in name):
            copy.writestr(name, whole.read(name))
    assert succeeding("results", "-", stdin=bare.getvalue()) == succeeding("results", "-", stdin=export)
