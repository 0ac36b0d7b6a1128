"""Exports of real runs, as format version 1 wrote them. They are never written again: add new ones beside them."""

import csv
import io
import json
import zipfile
from pathlib import Path

import pytest

from tests.support.cli import cephbench, succeeding

EXPORTS = pytest.mark.parametrize("export", sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)


@pytest.fixture(autouse=True)
def _no_cluster(monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "/dev/null")


@EXPORTS
@pytest.mark.parametrize("part", ["results", "trials"])
def test_its_tables_come_out_as_they_did_then(export, part):
    """The trials are worked out afresh from the records."""
    then = json.loads(zipfile.ZipFile(export).read(f"tables/{part}.json"))
    now = list(csv.DictReader(io.StringIO(succeeding("results", export, "-o", "csv", "--of", part))))
    assert then
    for old, new in zip(then, now, strict=True):
        for column in ("benchmark", "operation", "bytesPerSecond", "opsPerSecond", "latencyMicroseconds.mean"):
            assert new[column] == str(old[column])


@EXPORTS
def test_every_reading_command_takes_it(export):
    for words, expected in (
        (("results", export), "MiB/s"),
        (("why", export), "succeeded"),
        (("compare", export, export), "B/A"),
        (("export", export, "-o", "json"), "bytesPerSecond"),
        (("report", export, "-o", "markdown"), "MiB/s"),
    ):
        done = cephbench(*words)
        assert (done.returncode, done.stderr) == (0, "")
        assert expected in done.stdout
