import contextlib

import pytest

# The guest has no Hypothesis.
with contextlib.suppress(ImportError):
    from hypothesis import HealthCheck, settings

    # Seeded, and never failed by a busy machine.
    settings.register_profile("steady", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
    settings.load_profile("steady")

# These make loop devices, or else even out the lanes: the other tests of Ceph take about as long.
BESIDE_THE_OTHERS = {"test_amplification", "test_conditions", "test_diagnosis", "test_existing", "test_codes"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under xdist a folder's tests stay together, since they share a cluster."""
    for item in items:
        folder = item.path.parent.name
        apart = folder in ("node", "agent") or (folder == "ceph" and item.path.stem in BESIDE_THE_OTHERS)
        item.add_marker(pytest.mark.xdist_group("devices" if apart else folder))
