"""What both provisioners' S3 gateways share: their address, and the keys of the one user."""

import hashlib

from cephbench.api.base import Json
from cephbench.objects import builders
from cephbench.plan.run import RunPlan
from cephbench.protocol.data import S3_KEYS_FILE
from cephbench.protocol.names import Names

SECRET = "s3"
ACCESS_KEY, SECRET_KEY = "access", "secret"
PORT, TLS_PORT = 8471, 8473
# Rook derives its Service's name from the store's, and the direct provisioner uses the same.
STORE = "bench"
SERVICE = f"rook-ceph-rgw-{STORE}"


def serve_tls(plan: RunPlan) -> bool:
    return any(plan.spec.tls_stated.values())


def endpoint(plan: RunPlan) -> str | None:
    if plan.existing_gateway:
        return plan.existing_gateway.endpoint
    return f"http://{SERVICE}.{plan.owner.run_namespace}.svc:{PORT}" if plan.placement.rgw else None


def keys(plan: RunPlan, entropy: bytes) -> Json:
    access, secret = (hashlib.sha256(entropy + use).hexdigest() for use in (b"s3 access", b"s3 secret"))
    access, secret = access[:20].upper(), secret[:40]
    files = {ACCESS_KEY: access, SECRET_KEY: secret, S3_KEYS_FILE: f"{access}\n{secret}\n"}
    return builders.secret(plan, SECRET, files)


def placements(plan: RunPlan) -> dict[str, str]:
    """A placement target → the pool under test that holds its data."""
    names = Names(plan.owner.run_id)
    return {names.placement(index): names.pool(index) for index in range(len(plan.pools))}


def script_variables(plan: RunPlan) -> dict[str, str]:
    """The variables of gateway_script that do not depend on where it runs."""
    return {
        "GATEWAY_POOL": Names(plan.owner.run_id).gateway_pool(),
        "PLACEMENTS": " ".join(f"{target}={pool}" for target, pool in placements(plan).items()),
        "CEPH_USER": "admin",
    }
