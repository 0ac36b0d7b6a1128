"""What every kind of agent does as a process."""

import argparse
import asyncio
import logging
import os
import signal
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NoReturn

import aiohttp

from cephbench.agent.runtime.conductor_client import ConductorClient, Refused
from cephbench.agent.runtime.step import StepHandler

# What has to be done before the process ends, and takes under a second.
LAST_ACTS: set[Callable[[], None]] = set()


def _end(code: int) -> NoReturn:
    for act in list(LAST_ACTS):
        act()
    os._exit(code)


def parser(name: str, description: str) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(name, description=description)
    made.add_argument("--conductor", required=True, metavar="URL")
    made.add_argument("--node", required=True)
    made.add_argument("--token-file", required=True, type=Path)
    return made


async def _serve(conductor: str, token: str, handlers: Mapping[str, StepHandler]) -> int:
    async with aiohttp.ClientSession(conductor, headers={"Authorization": f"Bearer {token}"}) as session:
        try:
            await asyncio.gather(*(ConductorClient(session, name, each).serve() for name, each in handlers.items()))
        except Refused as refusal:
            logging.error("The conductor refused agent %s: %s", " or ".join(handlers), refusal)
            return 1
    return 0


def run(arguments: argparse.Namespace, handlers: Mapping[str, StepHandler]) -> NoReturn:
    """`handlers` are the agents that live in this process, by their names."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # As a container's first process, it would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda number, _: _end(128 + number))
    # An orderly exit would wait for a thread that may be stuck in librados.
    _end(asyncio.run(_serve(arguments.conductor, arguments.token_file.read_text().strip(), handlers)))
