import argparse
import logging
from datetime import datetime
from functools import partial
from pathlib import Path

from cephbench.api.base import Json, Model
from cephbench.conductor.ceph import lease, own_folder
from cephbench.conductor.ceph.commands import connect
from cephbench.conductor.drivers.gateways import GatewayClient, remove_buckets
from cephbench.conductor.run import measure
from cephbench.conductor.runtime import process
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.setup.cleanup import clean_up
from cephbench.librados.client import Credentials
from cephbench.protocol.measurement import LentFileSystem, Measurement
from cephbench.protocol.names import Names

log = logging.getLogger("cephbench.conductor")

_LONGEST_CLEANUP_SECONDS = 120


class _CleanupOrders(Model):
    """All that a clean-up reads of a measurement, so that it can follow a run of any release."""

    run_id: str
    ready_timeout_seconds: float
    s3_endpoint: str | None = None
    # None unless the gateway is an existing cluster's.
    gateway_authorities: str | None = None
    limits: Json = {}


async def _clean_up(arguments: argparse.Namespace) -> int:
    measurement = _CleanupOrders.model_validate_json(process.read_orders(arguments.measurement))
    patience = min(measurement.ready_timeout_seconds, _LONGEST_CLEANUP_SECONDS)
    wait, credentials = Wait(patience, "ClusterLost"), Credentials(arguments.ceph_conf, arguments.ceph_user)
    names, failures = Names(measurement.run_id), list[str]()
    try:
        ceph = await connect(credentials, wait)
        await wait.until("the conductors' key to go", lambda: lease.remove(ceph, names))
        await clean_up(ceph, names, wait)
    except RunFailed as failure:
        failures.append(str(failure))
    # The folder and the buckets go even if a pool cannot.
    if lent := measurement.limits.get("fileSystem"):
        home = own_folder.home_of(LentFileSystem.model_validate(lent), names)
        try:
            ceph = await connect(credentials, Wait(patience, "ClusterLost"))
            await own_folder.remove(ceph, home, names.user(), patience)
        except RunFailed as failure:
            failures.append(str(failure))
    if measurement.s3_endpoint and measurement.gateway_authorities is not None:
        gateway = GatewayClient(measurement.s3_endpoint, arguments.ceph_conf, measurement.gateway_authorities)
        try:
            ceph = await connect(credentials, Wait(patience, "ClusterLost"))
            await remove_buckets(ceph, gateway, names, measurement.limits["maxInFlight"])
        except RunFailed as failure:
            failures.append(str(failure))
    if failures:
        log.error("Could not clean up: %s", "; ".join(failures))
        return 1
    log.info("Nothing of run %s is left", measurement.run_id)
    return 0


async def _measure(arguments: argparse.Namespace, session: process.Session) -> bool:
    measurement = Measurement.model_validate_json(process.read_orders(arguments.measurement))
    credentials = Credentials(arguments.ceph_conf, arguments.ceph_user) if arguments.ceph_conf else None
    await measure(measurement, credentials, session, arguments.began_at)
    return True


def main() -> None:
    parser = process.parser("cephbench.conductor", "Carry out one measurement.")
    parser.add_argument("--measurement", required=True, type=Path)
    parser.add_argument("--ceph-conf", type=Path, help="a run that loads only volumes has none")
    parser.add_argument("--ceph-user", default="admin")
    parser.add_argument("--began-at", type=datetime.fromisoformat, help="when the run's first conductor was started")
    parser.add_argument("--cleanup", action="store_true", help="only remove what this run made in Ceph")
    arguments = parser.parse_args()
    if arguments.cleanup:
        process.run(_clean_up(arguments))
    process.check_serving(parser, arguments)
    process.run(process.publishing(arguments, partial(_measure, arguments)))


if __name__ == "__main__":
    main()
