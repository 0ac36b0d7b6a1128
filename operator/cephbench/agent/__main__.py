import argparse
import asyncio
import logging
import os
import signal
from pathlib import Path

import aiohttp

from cephbench.agent.link import Link, Refused
from cephbench.agent.worker import Worker
from cephbench.librados.client import Credentials
from cephbench.protocol.measurement import agent_id, meter_id


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("cephbench.agent", description="Make load on a conductor's orders.")
    parser.add_argument("--conductor", required=True, metavar="URL")
    parser.add_argument("--node", required=True)
    role = parser.add_mutually_exclusive_group(required=True)
    role.add_argument("--rank", type=int, help="which of this node's load agents to be")
    role.add_argument("--meter", action="store_true", help="make no load, and watch this node's OSDs")
    parser.add_argument("--osd", type=int, metavar="ID", help="with --meter, the one OSD whose pod this is")
    parser.add_argument("--cgroups", type=Path, metavar="DIR", help="with --meter, the host's /sys/fs/cgroup")
    parser.add_argument("--token-file", required=True, type=Path)
    parser.add_argument("--ceph-conf", type=Path)
    parser.add_argument("--ceph-user", default="admin")
    arguments = parser.parse_args()
    if not arguments.meter and not arguments.ceph_conf:
        parser.error("--rank needs --ceph-conf")
    return arguments


async def _serve(arguments: argparse.Namespace, token: str) -> int:
    name = meter_id(arguments.node, arguments.osd) if arguments.meter else agent_id(arguments.node, arguments.rank)
    worker = Worker(None if arguments.meter else Credentials(arguments.ceph_conf, arguments.ceph_user))
    headers = {"Authorization": f"Bearer {token}"}
    async with aiohttp.ClientSession(arguments.conductor, headers=headers) as session:
        try:
            await Link(session, name, worker).serve()
        except Refused as refusal:
            logging.error("The conductor refused agent %s: %s", name, refusal)
            return 1
    return 0


def main() -> None:
    arguments = _arguments()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # As a container's first process, it would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))
    # An orderly exit would wait for a thread that may be stuck in librados.
    os._exit(asyncio.run(_serve(arguments, arguments.token_file.read_text().strip())))


if __name__ == "__main__":
    main()
