"""One benchmark on this machine. Its status comes from the operator's own code, and so has the same form."""

import asyncio
import secrets
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import aiohttp

from cephbench.api.base import Json
from cephbench.api.status.benchmark import BenchmarkStatus, Phase, awaited_trial
from cephbench.api.status.campaign import CampaignStatus
from cephbench.api.units import MIB
from cephbench.api.words.figures import share
from cephbench.cli.local.daemons import LocalCeph
from cephbench.cli.local.log_keeping import LocalLogs
from cephbench.cli.local.machine import parent_folder
from cephbench.cli.local.processes import Processes, ProcessFailed, free_port, how_it_ended, scratch
from cephbench.cli.output.progress import Display, rates
from cephbench.cli.stopping import Stop
from cephbench.controller.decide import conditions
from cephbench.controller.decide.benchmark import status
from cephbench.controller.decide.state import RunState
from cephbench.controller.decide.steps import running
from cephbench.controller.metrics.live import ask
from cephbench.exports.loaded import Stored
from cephbench.plan.run import RunPlan
from cephbench.protocol.live import LIVE_PATH
from cephbench.protocol.names import meter_arguments
from cephbench.protocol.records import STOP_REQUEST, record_name
from cephbench.results import judgement
from cephbench.results.judgement import BenchmarkView
from cephbench.results.outcome import Outcome, recorded_outcome, stopped
from cephbench.results.record_log import RecordLog

_POLL_SECONDS = 0.5
_CONDUCTOR = "conductor"
_FULL_BYTES = 16 * MIB


def _blaming_a_full_disk(outcome: Outcome, folder: Path) -> Outcome:
    """An OSD that cannot write to its file blames the hardware."""
    is_explained = outcome.reason in ("Succeeded", "InvalidResults", "Interrupted", "Stopped")
    if is_explained or shutil.disk_usage(folder).free > _FULL_BYTES:
        return outcome
    remedy = "free some room there, or set TMPDIR to another disk and use osds.file"
    return outcome.replace(message=f"{folder.parent}, which holds the OSDs' files, ran out of space: {remedy}")


class LocalRun:
    def __init__(self, resource: Json, plan: RunPlan, log_bytes: int) -> None:
        now = datetime.now(UTC)
        self._resource, self._plan = resource, plan
        self._state = RunState(plan=plan, stepped_at=now, admitted_at=now)
        self._log = RecordLog(plan.points)
        self._daemon_logs = LocalLogs(log_bytes)
        self._token = secrets.token_hex(32)
        self._address = f"127.0.0.1:{free_port()}"

    def _seen(self) -> BenchmarkView:
        return BenchmarkView(self._plan.owner, datetime.now(UTC), self._resource, log=self._log)

    def _note_status(self) -> BenchmarkStatus:
        seen, outcome = self._seen(), self._state.outcome
        if outcome and (due := judgement.due(seen)):
            seen = replace(seen, judgement=judgement.afresh(seen, due, self._log))
        waiting_for = None if outcome else self._waiting_for()
        found, valid = status.measured(seen, self._state, waiting_for)
        if outcome:
            found = conditions.finished(seen, found, judgement.outcome(seen, outcome), valid)
        else:
            phase: Phase = "Running" if self._log.ready else "Provisioning"
            found = conditions.at_work(seen, found, phase, f"waiting for {waiting_for}", valid)
        self._resource = self._resource | {"status": found.to_json()}
        return found

    async def run(self, display: Display, stop: Stop, name: str, campaign: CampaignStatus | None = None) -> Stored:
        """For a campaign's build, the display shows the campaign's progress, and of the build only the rate."""
        with scratch(parent_folder(self._plan)) as processes:
            starting = asyncio.create_task(self._start(processes))
            try:
                async with aiohttp.ClientSession() as session:
                    while not (outcome := self._advance(processes, starting) or self._stopped(stop, processes)):
                        self._daemon_logs.keep(processes, self._log, None)
                        found, is_watched = self._note_status(), display.is_live and self._log.ready
                        display.show(name, campaign or found, await self._live(session) if is_watched else None)
                        await asyncio.sleep(_POLL_SECONDS)
            finally:
                starting.cancel()
                await asyncio.gather(starting, return_exceptions=True)
            ended, outcome = datetime.now(UTC), _blaming_a_full_disk(outcome, processes.folder)
            self._daemon_logs.keep(processes, self._log, outcome)
        now = datetime.now(UTC)
        self._state = self._state.at("Done", now, outcome=outcome, ended_at=ended, teardown_at=ended, finished_at=now)
        self._note_status()
        records = [text for _, text in self._log.to_copy(0).values()]
        return Stored(self._resource, records, logs=self._daemon_logs.captures)

    async def _start(self, processes: Processes) -> None:
        folder, ceph = processes.folder, LocalCeph(self._plan, processes)
        await ceph.start()
        measurement = self._plan.measurement(self._plan.spec.timeouts.provision, ceph.s3_endpoint)
        (folder / "token").write_text(self._token)
        (folder / "measurement.json").write_text(measurement.model_dump_json())
        token, conf = ("--token-file", folder / "token"), ("--ceph-conf", ceph.client_conf)
        orders = ("--measurement", folder / "measurement.json", "--records-dir", folder / "records")
        processes.start_own(_CONDUCTOR, _CONDUCTOR, *orders, *conf, *token, "--listen", self._address)
        link = ("--conductor", f"http://{self._address}", *token)
        for number, (node, rank) in enumerate(self._plan.placement.agent_slots):
            processes.start_own(f"client.{number}", "agent", *link, "--node", node, "--rank", rank, *conf)
        for role in self._plan.placement.extra:
            for number, (node, rank) in enumerate(self._plan.placement.extra_slots(role)):
                serving = ("--rank", rank, "--extra", role, "127.0.0.1")
                processes.start_own(f"client.{role}.{number}", "agent", *link, "--node", node, *serving, *conf)
        for number, meter in enumerate(measurement.meters):
            node = meter.partition("/")[0]
            processes.start_own(f"meter.{number}", "agent", *link, "--node", node, *meter_arguments(meter))
        for number, profiler in enumerate(measurement.profilers):
            processes.start_own(f"meter.perf.{number}", "agent", *link, "--node", profiler.split("/")[0], "--profiler")

    def _advance(self, processes: Processes, starting: asyncio.Task[None]) -> Outcome | None:
        # The processes are looked at before the records, so that no last record is missed.
        ended, log = processes.ended(), self._log
        while log.is_open and (path := processes.folder / "records" / f"{record_name(log.count)}.json").exists():
            log.add(path.read_text())
        if log.ready and not self._state.ready_at:
            self._state = self._state.replace(ready_at=log.ready.at)
        if starting.done() and (error := starting.exception()):
            first = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            if not isinstance(first, ProcessFailed | OSError):
                raise error
            return Outcome(reason="DaemonLost", message=str(first))
        if log.problem:
            return Outcome(reason="BadRecord", message=log.problem)
        if log.outcome and not log.outcome.failure:
            return recorded_outcome(log)
        overdue = running.overdue(self._seen(), self._state)
        return self._failure(processes, ended) or (overdue.outcome if overdue else None)

    def _failure(self, processes: Processes, ended: dict[str, int]) -> Outcome | None:
        """Nothing restarts a daemon or an agent, and its end says more than what the conductor made of it."""
        last = self._log.outcome
        for name, code in ended.items():
            message = f"{name} {how_it_ended(code)}{processes.exit_message(name)}"
            if not name.startswith((_CONDUCTOR, "client", "meter")):
                return Outcome(reason="DaemonLost", message=message)
            if code and not last:
                return Outcome(reason="ConductorLost" if name == _CONDUCTOR else "ClientsLost", message=message)
        return recorded_outcome(self._log) if last else None

    def _stopped(self, stop: Stop, processes: Processes) -> Outcome | None:
        if stop.by:
            done = share(self._log.done, self._log.history.total, "trial")
            return Outcome(reason="Interrupted", message=f"{stop.by.name} stopped it after {done}")
        if stop.after_trial and not self._log.ready:
            return stopped(self._log)
        if stop.after_trial:
            (processes.folder / "records" / STOP_REQUEST).touch()
        return None

    def _waiting_for(self) -> str:
        log = self._log
        return log.waiting_for or (awaited_trial(log.done, log.history.total) if log.ready else "Ceph to start")

    async def _live(self, session: aiohttp.ClientSession) -> str | None:
        reading = await ask(session, f"http://{self._address}{LIVE_PATH}", self._token, len(self._plan.points))
        return rates(reading.stage, reading.ops_per_second, reading.bytes_per_second) if reading else None
