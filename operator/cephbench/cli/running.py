"""`run`: the same from the manifest to the exit code, wherever it runs."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import get_args

from cephbench.api.refusal import RefusalReason
from cephbench.api.status import Conditioned
from cephbench.cli.archive import write_archive
from cephbench.cli.arguments import Output, Where
from cephbench.cli.errors import BadInput, Exit
from cephbench.cli.manifests import Manifest, read_manifests
from cephbench.cli.output import note, write_file
from cephbench.cli.settings import read_settings
from cephbench.cli.showing import headline, show
from cephbench.cli.sources import checked
from cephbench.cli.subjects import Stored

Runner = Callable[[Sequence[Manifest]], AsyncIterator[Stored]]
_WORST_FIRST = (Exit.RUN_FAILED, Exit.BAD_INPUT, Exit.EXPECTATION_MISSED, Exit.OK)


def on_cluster(where: Where, replacing: bool) -> Runner:
    from cephbench.cli.following import run_on_cluster

    return lambda manifests: run_on_cluster(manifests, where, replacing)


def locally(settings: str | None) -> Runner:
    from cephbench.cli.local.run import run_locally

    return lambda manifests: run_locally(manifests, read_settings(settings))


def exit_code(status: Conditioned) -> Exit:
    ended = status.condition("Finished")
    if not ended or ended.reason in ("Succeeded", "Suspended"):
        return Exit.OK
    if ended.reason in ("ExpectationsNotMet", "GateFailed"):
        return Exit.EXPECTATION_MISSED
    return Exit.BAD_INPUT if ended.reason in get_args(RefusalReason) else Exit.RUN_FAILED


async def _collect(runs: AsyncIterator[Stored], into: list[Stored]) -> int | None:
    """Returns the signal that cut it short, if one did."""

    async def collect() -> None:
        async for stored in runs:
            into.append(stored)

    task, caught = asyncio.create_task(collect()), list[int]()

    def stop(number: int) -> None:
        # Only once, so that a second Ctrl-C does not cut the clearing up short.
        if not caught:
            task.cancel()
        caught.append(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hangup is to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    try:
        await task
    except asyncio.CancelledError:
        return caught[0]
    return None


def _check_export(export: str, manifests: Sequence[Manifest]) -> None:
    """Before the run, whose records would otherwise be lost."""
    if len(manifests) > 1:
        raise BadInput(f"--export saves one resource, and there are {len(manifests)}: run them one by one")
    path = Path(export)
    if export == "-" or path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise BadInput(f"--export: {export} is not a file that can be written")


def run(files: Sequence[str], runner: Runner, form: Output, export: str | None) -> int:
    manifests = read_manifests(files)
    if export:
        _check_export(export, manifests)
    ended: list[Stored] = []
    try:
        signalled = asyncio.run(_collect(runner(manifests), ended))
    finally:
        # What has been measured is shown, whatever became of the rest.
        subjects = [checked(stored, "the result") for stored in ended]
        try:
            if export and ended:
                write_file(export, write_archive(ended[0]))
        finally:
            if subjects:
                show(subjects, form)
    for subject in subjects if form != "table" else ():
        note(headline(subject.name, subject.status))
    if signalled:
        return 128 + signalled
    return min((exit_code(subject.status) for subject in subjects), key=_WORST_FIRST.index)
