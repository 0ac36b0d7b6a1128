"""A cluster that the admin's policy opens. The run adds pools of its own to it, and nothing else."""

import re
from datetime import datetime, timedelta

from cephbench.api.base import Json
from cephbench.api.reference import Ref
from cephbench.objects import builders
from cephbench.objects.ceph_conf import CephAccess
from cephbench.plan import pools, sizing
from cephbench.plan.checks.permissions import allowed_existing
from cephbench.plan.run import RunPlan
from cephbench.plan.settings import ExistingCluster, Policy
from cephbench.provisioners.base import BadCredentials, Provisioned, Provisioner
from cephbench.provisioners.existing.limits import check_limits
from cephbench.provisioners.rook import objects as rook


class ExistingProvisioner(Provisioner):
    name = "existing"

    def completed(self, policy: Policy, inspection: sizing.Inspection | None) -> RunPlan:
        spec = self.plan.spec
        assert spec.cluster.existing
        cluster = allowed_existing(spec.cluster.existing.name, self.plan.owner.namespace, policy)
        plan = self.adopted().replace(
            existing=cluster,
            pools=pools.plan_existing_pools(spec),
            metadata_pools=pools.plan_metadata_pools(spec, None),
        )
        check_limits(plan, cluster)
        return sizing.budgeted(plan, policy)

    @staticmethod
    def holds(cluster: Json) -> list[str]:
        return [f"existing/{existing['name']}"] if (existing := cluster.get("existing")) else []

    @property
    def _cluster(self) -> ExistingCluster:
        assert self.plan.existing
        return self.plan.existing

    def secrets(self) -> list[Ref]:
        if self._cluster.rook:
            return rook.secrets(self._cluster.rook.namespace)
        return [Ref("v1", "Secret", secret.namespace, secret.name)] if (secret := self._cluster.secret) else []

    def credentials(self, found: Provisioned) -> CephAccess:
        secrets = [found.get(ref, {}) for ref in self.secrets()] or [{}]
        if self._cluster.rook:
            access = rook.credentials(*secrets)
        else:
            mon_host, key, user = (builders.secret_value(secrets[0], name) for name in ("monHost", "key", "user"))
            access = CephAccess(mon_host, key, user.removeprefix("client.") or "admin")
        # Each has to be fit for a line of ceph.conf or of a keyring.
        patterns = ((access.mon_host, r"[\w.:,/\[\] -]+"), (access.key, r"[\w+/=]+"), (access.user, r"\w[\w.-]*"))
        if all(re.fullmatch(pattern, value) for value, pattern in patterns):
            return access
        names = " and ".join(f"{ref.namespace}/{ref.name}" for ref in self.secrets())
        problem = f"the Secret {names} is missing, or lacks the mons' addresses or the key: have the admin mend it"
        raise BadCredentials(f"spec.cluster.existing.name: {problem}")

    def kept_until(self, wanted: datetime, admitted_at: datetime, reason: str) -> datetime | None:
        # The run's pools take room from other people's data.
        allowed = admitted_at + timedelta(seconds=self._cluster.max_duration)
        return None if reason in ("HealthLost", "OsdFull", "TimeLimitReached") else min(wanted, allowed)
