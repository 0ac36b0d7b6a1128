"""A pytest plugin that runs tests in an order which a seed decides, for as long as there is time."""

import hashlib
import signal
import threading
import time

import pytest

CUT_SHORT = "cut short"


def pytest_addoption(parser):
    parser.addoption("--rotation-seed", required=True, help="any text, such as a commit's hash")
    parser.addoption("--rotation-seconds", required=True, type=float, help="the time until the deadline")


def pytest_configure(config):
    config.pluginmanager.register(Rotation(config.getoption("rotation_seed"), config.getoption("rotation_seconds")))


class _Deadline(KeyboardInterrupt):
    """It unwinds a test as Ctrl-C does, which no `except Exception` and no event loop holds up."""


class Rotation:
    def __init__(self, seed, seconds):
        self._seed = seed
        self._deadline = time.monotonic() + seconds
        self._cut = None
        self._not_started = 0

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        """Two tests keep their order whichever others are collected."""
        items.sort(key=lambda item: hashlib.sha256(f"{self._seed} {item.nodeid}".encode()).digest())

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self):
        if time.monotonic() < self._deadline:
            return None
        self._not_started += 1
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        """Only a test's body is interrupted, so every fixture is set up whole and torn down whole."""

        def interrupt(*_):
            self._cut = item
            raise _Deadline

        seconds = self._deadline - time.monotonic()
        # SIGALRM belongs to pytest-timeout.
        timer = threading.Timer(seconds, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1))
        signal.signal(signal.SIGUSR1, interrupt)
        try:
            try:
                if seconds <= 0:
                    interrupt()
                timer.start()
                return (yield)
            finally:
                signal.signal(signal.SIGUSR1, lambda *_: None)
                timer.cancel()
        except _Deadline:
            pytest.skip(CUT_SHORT)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        """What goes wrong after the interruption is shown but is no verdict, since the test never put things back."""
        report = yield
        if item is self._cut and (report.when == "call" or report.failed):
            trouble = f", and then: {report.longreprtext}" if report.failed else ""
            report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], CUT_SHORT + trouble)
        return report

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.section(f"rotation with the seed {self._seed}")
        for outcome in ("passed", "failed", "error"):
            for report in terminalreporter.stats.get(outcome, ()):
                terminalreporter.line(f"{outcome}: {report.nodeid}")
        if self._cut:
            terminalreporter.line(f"{CUT_SHORT}: {self._cut.nodeid}")
        terminalreporter.line(f"not started: {self._not_started}")
