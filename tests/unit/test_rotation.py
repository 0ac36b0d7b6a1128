"""The plugin that gives each commit its own slice of the slow tests, in a pytest of its own."""

import os
import re
import subprocess
import sys
import textwrap

import pytest

from tests.support.specs import ROOT

MANY = """
    @pytest.mark.parametrize("number", range(12))
    def test_it(number): ...
"""
# The first of these to start outlasts the deadline.
ENDLESS = """
    import asyncio, pathlib, time

    @pytest.fixture(scope="session")
    def shared():
        yield
        pathlib.Path("shared-gone").touch()

    @pytest.fixture
    def own(shared):
        {setup}
        yield
        pathlib.Path("own-gone").touch()
        {teardown}

    @pytest.mark.parametrize("number", range(3))
    def test_it(own, number):
        try:
            {body}
        finally:
            {unwinding}
"""


@pytest.fixture
def rotate(tmp_path):
    def run(source, *words, seed="a", seconds=600):
        (tmp_path / "test_some.py").write_text("import pytest\n" + textwrap.dedent(source))
        command = [sys.executable, "-m", "pytest", "-ra", "-p", "tests.support.rotation", *words]
        command += [f"--rotation-seed={seed}", f"--rotation-seconds={seconds}"]
        env = os.environ | {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=100)

    return run


def listed(done, outcome):
    return re.findall(rf"^{outcome}: test_some.py::test_it\[(\d+)\]$", done.stdout, re.MULTILINE)


def test_the_seed_alone_decides_the_order(rotate):
    first, other = (listed(rotate(MANY, seed=seed), "passed") for seed in "ab")
    assert first != other
    assert sorted(map(int, first)) == sorted(map(int, other)) == list(range(12))
    assert listed(rotate(MANY, "-k", "not [7]"), "passed") == [number for number in first if number != "7"]


def test_a_failure_before_the_deadline_fails_the_run(rotate):
    done = rotate(MANY.replace("...", "assert number != 4"))
    assert (done.returncode, listed(done, "failed"), len(listed(done, "passed"))) == (1, ["4"], 11)


def test_with_no_time_left_nothing_starts(rotate):
    done = rotate(MANY, seconds=-5)
    assert (done.returncode, listed(done, "passed")) == (0, [])
    assert "not started: 12" in done.stdout


@pytest.mark.parametrize(
    ("parts", "shown"),
    [
        ({"body": "asyncio.run(asyncio.sleep(600))"}, "1 skipped"),
        ({"setup": "time.sleep(4)"}, "1 skipped"),
        ({"unwinding": "raise OSError('in ' + 'finally')", "teardown": "assert not 'tidy'"}, "OSError: in finally"),
    ],
    ids=["in the body", "in a fixture", "with trouble afterwards"],
)
def test_a_test_that_meets_the_deadline_has_no_verdict_and_is_cleaned_up(rotate, tmp_path, parts, shown):
    plain = {"setup": "pass", "body": "time.sleep(600)", "unwinding": "pass", "teardown": "pass"}
    done = rotate(ENDLESS.format(**plain | parts), seconds=4)
    assert done.returncode == 0, done.stdout
    assert [len(listed(done, outcome)) for outcome in ("cut short", "passed", "failed", "error")] == [1, 0, 0, 0]
    assert "not started: 2" in done.stdout
    assert shown in done.stdout
    assert sorted(path.name for path in tmp_path.glob("*-gone")) == ["own-gone", "shared-gone"]
