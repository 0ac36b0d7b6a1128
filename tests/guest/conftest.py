import os
import sys

import pytest

from tests.support.guest import Guest


@pytest.fixture(scope="session", autouse=True)
def _the_guest():
    if "CEPHBENCH_GUEST" not in os.environ:
        pytest.exit("these tests change the kernel that they run on: start them with `make e2e-guest`")
    return Guest()


@pytest.fixture
def guest(_the_guest):
    """Each test ends with the check that nothing is left."""
    _the_guest.reset()
    yield _the_guest
    _the_guest.assert_nothing_left()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (guest := getattr(item, "funcargs", {}).get("guest")):
        # At once, since the summary may be many minutes away.
        print(f"\n{report.longreprtext[-1500:]}\n{guest.logs()}", file=sys.__stdout__)
    return report
