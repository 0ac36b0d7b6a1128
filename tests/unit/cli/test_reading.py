"""The reading commands, on real exports and on changed copies of them."""

import csv
import dataclasses
import io
import json
import re
import subprocess
import sys
import zipfile
from typing import get_args

import pytest

from cephbench.api.status.benchmark import BenchmarkStatus
from cephbench.api.status.results import PointKey
from cephbench.api.words.figures import figure
from cephbench.cli.commands.run import exit_code
from cephbench.cli.output.advice import next_step
from cephbench.cli.output.live import rates_in
from cephbench.cli.output.points import point_cells
from cephbench.cli.output.progress import seconds_left
from cephbench.exports.loaded import subject_of
from cephbench.exports.zip_file import write_export
from cephbench.protocol.findings import Finding
from cephbench.protocol.records import parse_record
from cephbench.results.outcome import Reason
from cephbench.results.record_log import RecordLog, fingerprint, seal
from tests.support.cli import BENCHMARK_EXPORT, CAMPAIGN_EXPORT, cephbench, stored_in, succeeding, unwrapped
from tests.support.control_plane import free_port, write_kubeconfig
from tests.support.specs import merged

STORED = stored_in(BENCHMARK_EXPORT)
ROWS = STORED.resource["status"]["results"]


def with_status(records=STORED.records, **status):
    return write_export(
        dataclasses.replace(STORED, resource=merged(STORED.resource, {"status": status}), records=records)
    )


def ended(reason):
    return [
        c | {"reason": reason, "status": str(c["type"] != "Ready")} for c in STORED.resource["status"]["conditions"]
    ]


def test_the_table_has_the_figures_of_status():
    lines = succeeding("results", BENCHMARK_EXPORT, "-o", "wide").splitlines()
    for row in ROWS:
        (line,) = (line.split() for line in lines if line.split()[:1] == [row["workload"]] and row["operation"] in line)
        assert {figure(row["bytesPerSecond"], 2**20), figure(row["latencyMicroseconds"]["mean"], 1000)} <= set(line)


def test_a_small_figure_does_not_become_zero():
    assert [figure(value) for value in (None, 0, 0.00123, 1.234, 12345.6)] == ["-", "0.00", "0.00123", "1.23", "12,346"]


def test_a_figure_that_rounds_up_to_a_power_of_ten_keeps_three_digits():
    assert [figure(value) for value in (0.09996, 0.9996, 9.996, 99.96)] == ["0.100", "1.00", "10.0", "100"]


@pytest.mark.parametrize("axis", [name for name, field in PointKey.model_fields.items() if not field.is_required()])
def test_points_that_differ_on_any_axis_can_be_told_apart(axis):
    point = PointKey.model_validate(ROWS[0])
    assert point_cells(point.replace(**{axis: 1024})) != point_cells(point.replace(**{axis: 2048}))


def test_rows_past_the_limit_of_status_come_back_from_the_records():
    cut = with_status(results=ROWS[:1], resultsOmitted=len(ROWS) - 1)
    status = json.loads(succeeding("results", "-", "-o", "json", stdin=cut))["status"]
    assert [row["bytesPerSecond"] for row in status["results"]] == [row["bytesPerSecond"] for row in ROWS]
    assert "resultsOmitted" not in status


def test_changed_records_are_not_used(tmp_path):
    changed = with_status([text.replace('"errors":0', '"errors":1') for text in STORED.records])
    done = cephbench("results", "-", "--of", "trials", "-o", "json", stdin=changed)
    assert json.loads(done.stdout) == []
    assert "deleted or changed" in done.stderr
    assert cephbench("export", "-", "--to", tmp_path / "again.zip", stdin=changed).returncode == 4


def test_an_export_of_an_export_loses_nothing_and_overwrites_nothing_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    succeeding("export", CAMPAIGN_EXPORT)
    (written,) = tmp_path.iterdir()
    assert stored_in(written) == stored_in(CAMPAIGN_EXPORT)
    assert "exists" in cephbench("export", CAMPAIGN_EXPORT).stderr


def test_a_users_text_stays_text():
    export = with_status(expectations=[{"name": "x", "met": False, "matched": 1, "failed": 1, "message": "=1+\x1b[2J"}])
    (row,) = csv.DictReader(io.StringIO(succeeding("results", "-", "-o", "csv", "--of", "expectations", stdin=export)))
    assert row["message"].startswith("'=1+")
    for command in ("results", "why"):
        assert "=1+?[2J" in succeeding(command, "-", stdin=export)


def test_why_gives_each_finding_its_evidence_and_next_step():
    void = ROWS[0] | {"valid": False, "findings": ["IoErrors", "FromTheFuture"], "evidence": {"IoErrors": "7 failed"}}
    export = with_status(results=[void, *ROWS[1:]], phase="Failed", conditions=ended("InvalidResults"))
    told = succeeding("why", "-", stdin=export)
    for words in (
        "failed (InvalidResults)",
        "which it voids",
        "7 failed",
        Finding.IO_ERRORS.next_step,
        "FromTheFuture",
    ):
        assert words in told
    assert "VOID IoErrors" in succeeding("results", "-", stdin=export)


def test_why_names_the_ceiling():
    rated = {"ratio": 0.93, "ceiling": "disk", "ceilingBytesPerSecond": 200 * 2**20, "limitedBy": "/dev/sdb on a"}
    told = succeeding("why", "-", stdin=with_status(results=[ROWS[0] | {"efficiency": rated}, *ROWS[1:]]))
    assert "93% of the disk ceiling of 200 MiB/s, which /dev/sdb on a sets" in unwrapped(told)


def test_every_way_to_fail_has_a_next_step():
    assert [reason for kind in get_args(Reason) for reason in get_args(kind) if not next_step(reason)] == ["Succeeded"]


def test_a_next_step_names_the_namespace_of_the_run():
    export = with_status(phase="Failed", runNamespace="run-7", conditions=ended("RunStateLost"))
    assert "Next: Delete the namespace run-7, and" in succeeding("why", "-", stdin=export)


def test_a_cell_is_coloured_for_its_meaning_and_not_for_its_words(monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": ""}.items():
        monkeypatch.setenv(name, value)
    rules = [{"name": "Worse", "met": False, "matched": 1, "failed": 1, "message": "Better luck"}]
    told = succeeding("results", "-", "--of", "expectations", stdin=with_status(expectations=rules))
    assert re.findall(r"\x1b\[1;3\dm(\w+)", told) == ["MISSED"]


def test_exit_codes_tell_the_ways_to_end_apart():
    reasons = ("Succeeded", "DaemonLost", "NotEnoughNodes", "ExpectationsNotMet", "GateFailed")
    assert [exit_code(BenchmarkStatus(conditions=ended(reason))) for reason in reasons] == [0, 1, 2, 3, 3]


def test_two_benchmarks_get_a_ratio_and_what_differed_but_never_a_verdict():
    records = [text.replace('"opBytes":65536', '"opBytes":655360') for text in STORED.records]
    log = RecordLog.replayed(subject_of(STORED).spec, list(map(parse_record, records)))
    faster = {"results": [row.to_json() for row in log.rows], "judged": {"records": seal(map(fingerprint, records))}}
    other = with_status(records, **faster, cluster={"cephVersion": "99.0.0"})
    words = ("compare", BENCHMARK_EXPORT, "-", "--metric", "bytesPerSecond", "-o", "json")
    found = json.loads(succeeding(*words, stdin=other))
    assert [(c["ratio"], c["verdict"], "low" in c) for c in found["comparisons"]] == [
        (10, "Inconclusive", False)
    ] * len(ROWS)
    assert all(c["overTrials"]["samples"] == ROWS[0]["trials"] for c in found["comparisons"])
    assert found["differences"] == [
        f"Ceph version: 99.0.0, against {STORED.resource['status']['cluster']['cephVersion']}"
    ]


def test_two_campaigns_are_compared_over_their_builds():
    found = json.loads(succeeding("compare", CAMPAIGN_EXPORT, CAMPAIGN_EXPORT, "-o", "json"))["comparisons"]
    assert {c["variant"] for c in found} == {"one", "two"}
    assert all(c["samples"] == 2 and c["low"] < c["ratio"] == 1 < c["high"] for c in found)


def zipped(**files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, value in files.items():
            archive.writestr(f"{name}.json", json.dumps(value))
    return packed.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"kind: CephBenchmark", "not a whole file"),
        (BENCHMARK_EXPORT.read_bytes()[:2000], "not a whole file"),
        (zipped(export={"format": "cephbench-export", "version": 2}), "upgrade cephbench"),
        (zipped(export={"format": "cephbench-export", "version": 1}, resource=[]), "damaged"),
    ],
    ids=["yaml", "cut", "newer", "damaged"],
)
def test_what_is_no_export_is_refused(data, message):
    done = cephbench("results", "-", stdin=data)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize("content", [None, "", "[", "a: b", "refused"])
def test_a_cluster_that_cannot_be_reached_gets_a_message(tmp_path, content):
    config = tmp_path / "config"
    if content == "refused":
        write_kubeconfig(config, f"https://127.0.0.1:{free_port()}", "token")
    elif content is not None:
        config.write_text(content)
    done = cephbench("results", "x", "--kubeconfig", config)
    assert done.returncode == 4
    assert re.match("error: (no cluster is configured|the API server did not answer)", done.stderr)


def test_time_left_follows_the_plan_until_a_pace_is_known():
    assert seconds_left(0, 4, 40, 0, 3) == 37
    assert seconds_left(2, 4, 40, 20, 100) == 20
    assert seconds_left(0, 4, None, 0, 3) is None


def test_only_this_benchmarks_live_rate_is_shown():
    page = "\n".join(
        f'cephbench_live_{name}_per_second{{namespace="{namespace}",benchmark="b",stage="window"}} {value}'
        for name, namespace, value in (("operations", "a", 50), ("bytes", "a", 2**21), ("operations", "z", 9))
    )
    assert rates_in(page, "a", "b") == "window 2.00 MiB/s, 50.0 op/s"
    assert rates_in(page, "a", "other") is None


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "cephbench.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Exit codes" in done.stdout
    assert not re.findall(r"\| +(pydantic|kubernetes|aiohttp|rich|yaml|scipy|matplotlib)\b", done.stderr)
