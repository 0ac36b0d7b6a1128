"""Ceph as plain pods, which nothing restarts and which go with the run's other pods."""

from collections.abc import Mapping

from cephbench.api.base import Json
from cephbench.api.reference import Ref
from cephbench.objects import builders, conductor_access
from cephbench.objects.ceph_conf import CephAccess
from cephbench.plan import memory, sizing
from cephbench.plan.run import RunPlan
from cephbench.plan.settings import Policy
from cephbench.provisioners.base import Provisioned, Provisioner
from cephbench.provisioners.direct import objects


class DirectProvisioner(Provisioner):
    name = "direct"

    def completed(self, policy: Policy, inspection: sizing.Inspection | None) -> RunPlan:
        # A plan that inspection has taken from Rook still holds the target that Rook would have derived.
        target = memory.osd_memory_target(self.plan.spec, self.plan.options)
        return sizing.fitted(self.adopted().replace(osd_memory_target=target), policy, inspection)

    def services(self) -> list[Json]:
        return [*objects.mon_services(self.plan), conductor_access.service(self.plan)]

    def cluster_objects(self, addresses: Mapping[str, str], entropy: bytes) -> list[Json]:
        return objects.daemon_objects(self.plan, addresses, entropy)

    def secrets(self) -> list[Ref]:
        return [Ref("v1", "Secret", self.plan.owner.run_namespace, objects.SECRET)]

    def credentials(self, found: Provisioned) -> CephAccess | None:
        if not (secret := found.get(self.secrets()[0])):
            return None
        return CephAccess(builders.secret_value(secret, "mon-host"), builders.secret_value(secret, "admin-key"))

    def vital_pods(self) -> list[str]:
        return objects.daemon_names(self.plan)
