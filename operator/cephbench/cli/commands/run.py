"""`run`: the same from the manifest to the exit code, wherever it runs."""

import asyncio
import contextlib
import functools
import shlex
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from typing import get_args

from cephbench.api.refusal import RefusalReason
from cephbench.api.status.benchmark import Conditioned
from cephbench.cli.arguments import TABLES, KubeOptions, OutputFormat
from cephbench.cli.commands.results import headline, show
from cephbench.cli.errors import BadInput, ExitCode
from cephbench.cli.input.manifests import Manifest, Planner, read_manifests
from cephbench.cli.input.settings import read_settings
from cephbench.cli.input.sources import checked
from cephbench.cli.output.streams import give_up, note, write_file
from cephbench.cli.stopping import Stop
from cephbench.exports.loaded import LOCAL_ANNOTATION, Stored, Subject, benchmarks_of
from cephbench.exports.zip_file import SUFFIX, write_export

Runner = Callable[[Sequence[Manifest], Stop], AsyncIterator[Stored]]
_WORST_FIRST = (ExitCode.RUN_FAILED, ExitCode.BAD_INPUT, ExitCode.EXPECTATION_MISSED, ExitCode.OK)


def on_cluster(where: KubeOptions, replacing: bool) -> Runner:
    from cephbench.cli.commands.follow import run_on_cluster

    return lambda manifests, stop: run_on_cluster(manifests, where, replacing, stop)


def locally(settings: str | None) -> Runner:
    from cephbench.cli.local.run import run_locally

    read = read_settings(settings)
    return lambda manifests, stop: run_locally(manifests, read, stop)


def exit_code(status: Conditioned) -> ExitCode:
    ended = status.condition("Finished")
    # What is suspended has measured nothing, and must pass no gate.
    if not ended or "Suspended" in (status.phase, ended.reason):
        return ExitCode.BAD_INPUT
    if ended.reason == "Succeeded":
        return ExitCode.OK
    if ended.reason in ("ExpectationsNotMet", "GateFailed", "Undecided"):
        return ExitCode.EXPECTATION_MISSED
    return ExitCode.BAD_INPUT if ended.reason in get_args(RefusalReason) else ExitCode.RUN_FAILED


async def _collect(runs: AsyncIterator[Stored], into: list[Stored]) -> None:
    async for stored in runs:
        into.append(stored)


def _show(subjects: Sequence[Subject], form: OutputFormat, stop: Stop) -> None:
    try:
        if subjects:
            show(subjects, form)
    except OSError:
        # A signal often takes the terminal or the pipe's reader with it, and is what the exit code is to tell of.
        if not stop.by:
            raise
        give_up(sys.stdout)


def _hand_over(ended: Sequence[Stored], form: OutputFormat, export: str | None, stop: Stop) -> list[Subject]:
    subjects = [checked(stored, "the result") for stored in ended]
    measured = any(each.status.results for subject in subjects for each in benchmarks_of(subject))
    suspended = [subject.name for subject in subjects if subject.status.phase == "Suspended"]
    try:
        if export and (stop.is_asked or suspended) and not measured:
            note(f"There are no results yet, so {export} was not written")
        elif export and ended:
            write_file(export, write_export(ended[0]))
    finally:
        _show(subjects, form, stop)
    for subject in subjects if form not in TABLES else ():
        note(headline(subject.name, subject.status))
    for name in suspended:
        note(f"{name} is suspended, so its run has not been made: set spec.suspend to false, and run it again")
    for stored, subject in zip(ended, subjects, strict=True):
        if not stop.is_asked and exit_code(subject.status) == ExitCode.RUN_FAILED:
            _keep_local_logs(stored, subject.name, export)
    return subjects


def _keep_local_logs(stored: Stored, name: str, export: str | None) -> None:
    """Nothing else holds them, and the failure may not come again."""
    is_local = LOCAL_ANNOTATION in stored.resource["metadata"].get("annotations", {})
    if not (is_local and any(each.logs for each in (stored, *stored.benchmarks))):
        return
    if not export:
        try:
            with tempfile.NamedTemporaryFile(prefix=f"cephbench-{name[:63]}-", suffix=SUFFIX, delete=False) as file:
                file.write(write_export(stored))
        except OSError as error:
            note(f"warning: the logs of {name} could not be saved: {error.strerror}. Give --export on another disk")
            return
        export = file.name
    note(f"To read the logs of its daemons: cephbench logs {shlex.quote(export)}")


def planner(where: KubeOptions, settings: str | None, *, local: bool) -> Planner:
    """For manifests that are refused, and so never reach the operator that would plan them."""

    @functools.cache
    def plans() -> Planner:
        from cephbench.cli.commands.plan import PlanTarget, Previewer

        return Previewer(PlanTarget(where, "cephbench-system", None, settings, local)).plans

    return lambda manifest: plans()(manifest)


def run(
    files: Sequence[str], runner: Runner, form: OutputFormat, export: str | None, planner: Planner | None = None
) -> int:
    manifests = read_manifests(files, planner)
    # These checks come before the run, whose records would otherwise be lost.
    if export and len(manifests) > 1:
        raise BadInput(f"--export saves one resource, and there are {len(manifests)}: run them one by one")
    return see_through(lambda stop: runner(manifests, stop), len(manifests), form, export)


def see_through(runs: Callable[[Stop], AsyncIterator[Stored]], due: int, form: OutputFormat, export: str | None) -> int:
    """Waits for `due` runs, shows and saves them, and returns the exit code."""
    if export == "-":
        raise BadInput("--export: - is not a file that can be written")
    ended: list[Stored] = []
    stop = Stop()
    with stop.listening():
        try:
            with contextlib.suppress(asyncio.CancelledError):
                asyncio.run(_collect(runs(stop), ended))
        finally:
            # What has been measured is saved and shown, whatever became of the rest.
            subjects = _hand_over(ended, form, export, stop)
    if stop.by:
        return 128 + stop.by
    if stop.after_trial and len(subjects) < due:
        return ExitCode.RUN_FAILED
    return min((exit_code(subject.status) for subject in subjects), key=_WORST_FIRST.index)
