"""The way into a Ceph cluster that is already there."""

import re

from cephbench.api.base import Json
from cephbench.objects import builders
from cephbench.objects.ceph_conf import CephAccess
from cephbench.plan.settings import ExistingCluster
from cephbench.provisioners import rook


def secrets_of(cluster: ExistingCluster) -> list[tuple[str, str]]:
    """The namespace and name of each Secret that `credentials` needs, in its order."""
    if cluster.rook:
        return [(cluster.rook.namespace, rook.MON_SECRET), (cluster.rook.namespace, rook.CONFIG_SECRET)]
    return [(cluster.secret.namespace, cluster.secret.name)] if cluster.secret else []


def credentials(cluster: ExistingCluster, secrets: list[Json]) -> CephAccess | None:
    """None if a value is missing, or is not fit for a line of ceph.conf or a keyring."""
    if cluster.rook:
        found = rook.credentials(*secrets)
    else:
        mon_host, key, user = (builders.secret_value(secrets[0], name) for name in ("monHost", "key", "user"))
        found = CephAccess(mon_host, key, user.removeprefix("client.") or "admin")
    patterns = ((found.mon_host, r"[\w.:,/\[\] -]+"), (found.key, r"[\w+/=]+"), (found.user, r"\w[\w.-]*"))
    return found if all(re.fullmatch(pattern, value) for value, pattern in patterns) else None
