import contextlib
import os
import sys

import pytest

# The tests start hundreds of Python programs. Without bytecode, which many container images forbid, each takes up to
# three times as long to start.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# The guest has no Hypothesis.
with contextlib.suppress(ImportError):
    from hypothesis import HealthCheck, settings

    # Seeded, and never failed by a busy machine.
    settings.register_profile("steady", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
    settings.load_profile("steady")

# Under xdist each of these groups stays on one worker, since its tests share a Ceph, an API server or the loop devices.
LONG_GROUPS = ("ceph", "kubernetes-1", "kubernetes-2", "devices")


def _group(item):
    """The tests of a file that is in no long group stay together too, for the sake of its fixtures."""
    folder = item.path.parent
    if folder.parent.name == "integration":
        if folder.name == "kubernetes":
            # They mostly wait, and would outlast all others on one worker.
            return "kubernetes-1" if item.path.stem < "test_operator" else "kubernetes-2"
        if folder.name in ("node", "agent") or item.path.stem == "test_amplification":
            return "devices"
        if "ceph" in item.fixturenames:
            return "ceph"
    return f"{folder.name}/{item.path.stem}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The longest work goes first, so that the workers finish together."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    items.sort(key=lambda item: (_group(item) not in LONG_GROUPS, item.path.parent.parent.name != "integration"))
