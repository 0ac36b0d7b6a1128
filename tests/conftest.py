import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under xdist a folder's tests stay together, since they share a cluster or the machine's loop devices."""
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group("ceph" if folder in ("node", "agent") else folder))
