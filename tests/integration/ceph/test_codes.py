"""What planning believes about erasure codes, held against a real monitor."""

import pytest

from cephbench.api.spec.pools import TECHNIQUES, ErasureCoded
from cephbench.plan.pools import stripe_unit_step

CODES = [(plugin, technique, 4, 2) for plugin, techniques in TECHNIQUES.items() for technique in techniques]


@pytest.mark.parametrize(("plugin", "technique", "k", "m"), [*CODES, ("clay", "reed_sol_van", 7, 3)])
def test_ceph_takes_a_stripe_unit_exactly_if_planning_does(ceph, plugin, technique, k, m):
    step = stripe_unit_step(ErasureCoded(k=k, m=m, plugin=plugin, technique=technique))
    profile = (
        "osd",
        "erasure-code-profile",
        "set",
        "probe",
        f"plugin={plugin}",
        f"technique={technique}",
        f"k={k}",
        f"m={m}",
    )
    if step > 4096:
        with pytest.raises(RuntimeError, match="stripe_unit"):
            ceph.ceph(*profile, f"stripe_unit={step - 4096}")
    ceph.ceph(*profile, f"stripe_unit={step}")
    assert ceph.ceph("osd", "erasure-code-profile", "get", "probe")["stripe_unit"] == str(step)
    ceph.ceph("osd", "erasure-code-profile", "rm", "probe")
