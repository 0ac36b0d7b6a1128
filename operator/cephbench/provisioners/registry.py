"""The provisioners by name."""

from cephbench.api.spec.cluster import ProvisionerName
from cephbench.plan.run import RunPlan
from cephbench.provisioners.base import Provisioner
from cephbench.provisioners.direct.provisioner import DirectProvisioner
from cephbench.provisioners.existing.provisioner import ExistingProvisioner
from cephbench.provisioners.rook.provisioner import RookProvisioner

PROVISIONERS: dict[ProvisionerName, type[Provisioner]] = {
    each.name: each for each in (DirectProvisioner, RookProvisioner, ExistingProvisioner)
}


def provisioner_of(plan: RunPlan) -> Provisioner:
    return PROVISIONERS[plan.provisioner](plan)
