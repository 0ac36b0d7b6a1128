import pytest

# These make loop devices, or else even out the lanes: the other tests of Ceph take about as long.
BESIDE_THE_OTHERS = {"test_amplification", "test_conditions", "test_diagnosis", "test_existing", "test_codes"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under xdist a folder's tests stay together, since they share a cluster."""
    for item in items:
        folder = item.path.parent.name
        apart = folder in ("node", "agent") or (folder == "ceph" and item.path.stem in BESIDE_THE_OTHERS)
        item.add_marker(pytest.mark.xdist_group("devices" if apart else folder))
