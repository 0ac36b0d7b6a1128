import argparse
import asyncio
import logging
import os
import signal
from pathlib import Path

from aiohttp import web

from cephbench.conductor.ceph import connect
from cephbench.conductor.cleanup import clean_up
from cephbench.conductor.errors import RunFailed
from cephbench.conductor.fleet import Fleet
from cephbench.conductor.publishing import ConfigMapSink, FolderSink, Publisher, now, sentence
from cephbench.conductor.run import measure
from cephbench.conductor.tasks import guarded
from cephbench.conductor.waiting import Wait
from cephbench.librados.binding import RadosError
from cephbench.librados.client import Credentials
from cephbench.protocol.measurement import Measurement
from cephbench.protocol.names import Names
from cephbench.protocol.records import OutcomeRecord

log = logging.getLogger("cephbench.conductor")

_LONGEST_CLEANUP_SECONDS = 120
# How long the last records may wait for an API server that is away.
_LONGEST_OUTAGE_SECONDS = 6 * 3600


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("cephbench.conductor", description="Carry out one measurement.")
    parser.add_argument("--measurement", required=True, type=Path)
    parser.add_argument("--ceph-conf", required=True, type=Path)
    parser.add_argument("--ceph-user", default="admin")
    parser.add_argument("--token-file", type=Path)
    parser.add_argument("--listen", metavar="HOST:PORT")
    records = parser.add_mutually_exclusive_group()
    records.add_argument("--records-dir", type=Path)
    records.add_argument("--records-namespace")
    parser.add_argument("--cleanup", action="store_true", help="only remove what this run made in Ceph")
    arguments = parser.parse_args()
    sink = arguments.records_dir or arguments.records_namespace
    if not arguments.cleanup and not (arguments.token_file and arguments.listen and sink):
        parser.error("a measurement needs --token-file, --listen, and --records-dir or --records-namespace")
    return arguments


async def _clean_up(arguments: argparse.Namespace) -> int:
    measurement = Measurement.model_validate_json(arguments.measurement.read_bytes())
    wait = Wait(min(measurement.ready_timeout_seconds, _LONGEST_CLEANUP_SECONDS), "ClusterLost")
    try:
        ceph = await connect(Credentials(arguments.ceph_conf, arguments.ceph_user), wait)
        await clean_up(ceph, Names(measurement.run_id), wait)
    except RunFailed as failure:
        log.error("Could not clean up: %s", failure)
        return 1
    log.info("Nothing of run %s is left", measurement.run_id)
    return 0


async def _serve_agents(arguments: argparse.Namespace, measurement: Measurement) -> Fleet:
    token = arguments.token_file.read_text().strip()
    if not token:
        raise RunFailed("ConductorError", "the token file is empty")
    meters = measurement.meters
    fleet = Fleet([*measurement.agents, *meters], token)
    runner = web.AppRunner(fleet.application(), access_log=None)
    await runner.setup()
    host, _, port = arguments.listen.rpartition(":")
    await web.TCPSite(runner, host.strip("[]") or None, int(port), backlog=4096).start()
    return fleet


async def _until_stopped() -> None:
    stopped = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    await stopped.wait()
    raise RunFailed("ConductorError", "the conductor was stopped before the last trial")


def _outcome(error: Exception) -> OutcomeRecord:
    if isinstance(error, RunFailed):
        return OutcomeRecord(at=now(), failure=error.reason, message=sentence(error))
    if isinstance(error, RadosError):
        return OutcomeRecord(at=now(), failure="ClusterLost", message=sentence(f"Ceph failed {error}"))
    log.error("The conductor failed", exc_info=error)
    return OutcomeRecord(at=now(), failure="ConductorError", message=sentence(repr(error)))


async def _conduct(arguments: argparse.Namespace, publisher: Publisher) -> None:
    fleet, connected = None, asyncio.Event()
    try:
        measurement = Measurement.model_validate_json(arguments.measurement.read_bytes())
        fleet = await _serve_agents(arguments, measurement)
        credentials = Credentials(arguments.ceph_conf, arguments.ceph_user)
        await guarded(measure(measurement, credentials, fleet, publisher, connected), _until_stopped())
        outcome = OutcomeRecord(at=now())
    except Exception as error:
        outcome = _outcome(error).but(reached_ceph=connected.is_set())
    log.info("%s %s", outcome.failure or "Every trial was measured", outcome.message)
    publisher.publish(outcome)
    if fleet:
        await fleet.dismiss()
    async with asyncio.timeout(_LONGEST_OUTAGE_SECONDS):
        await publisher.flush()


async def _measure(arguments: argparse.Namespace) -> int:
    folder, namespace = arguments.records_dir, arguments.records_namespace
    try:
        publisher = Publisher(FolderSink(folder) if folder else ConfigMapSink.in_pod(namespace))
        await guarded(_conduct(arguments, publisher), publisher.deliver())
    except OSError as error:
        log.error("Could not publish the records: %r", error)
        return 1
    return 0


def main() -> None:
    arguments = _arguments()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    work = _clean_up(arguments) if arguments.cleanup else _measure(arguments)
    # An orderly exit would wait for threads that may be stuck in librados, and for open polls.
    os._exit(asyncio.new_event_loop().run_until_complete(work))


if __name__ == "__main__":
    main()
