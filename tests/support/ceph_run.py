"""Runs a real conductor and real agents as processes."""

import asyncio
import contextlib
import os
import re
import subprocess
import sys
import time
import urllib.request
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cephbench.analysis.rows import summarize
from cephbench.api.status.results import PointKey, Result
from cephbench.conductor.ceph.commands import COMMAND_TIMEOUT_SECONDS, Ceph
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.setup.cleanup import clean_up
from cephbench.librados.binding import RadosError
from cephbench.librados.client import Client, Credentials
from cephbench.protocol.data import S3_KEYS_FILE
from cephbench.protocol.live import LIVE_PATH, Reading
from cephbench.protocol.measurement import ErasureCode, ExpectedCluster, ExpectedHost, Measurement, Point, PoolPlan
from cephbench.protocol.names import NOTES_NAMESPACE, Names, agent_id, meter_arguments, meter_id
from cephbench.protocol.records import OutcomeRecord, ReadyRecord, Record, TrialRecord, parse_record
from tests.support.ceph import THREE_HOSTS, LoopbackCeph, Osd, free_port, wait_until

KIB, MIB = 2**10, 2**20
R2 = PoolPlan(name="r2", size=2, pgs=16)
EC21 = PoolPlan(name="ec21", size=3, pgs=16, erasure_code=ErasureCode(k=2, m=1))


def point(operation: str = "write", size: int = 4 * KIB, **changes: Any) -> Point:
    key = {"workload": "w", "pool": "r2", "engine": "native", "clients": 2, "concurrency": 4}
    key |= {name: changes.pop(name) for name in (PointKey.model_fields.keys() - {"fault"}) & changes.keys()}
    key["fault"] = changes["fault"].name if changes.get("fault") else None
    return Point(
        key=PointKey.model_validate(key | {"operation": operation, "object_size_bytes": size}),
        **{"warmup_seconds": 0.5, "duration_seconds": 1.5, "repetitions": 1, **changes},
    )


def expected(osds: Sequence[Osd] = THREE_HOSTS, **changes: Any) -> ExpectedCluster:
    names = [osd.host for osd in osds]
    hosts = [ExpectedHost(node=name, crush_name=name, osds=names.count(name)) for name in dict.fromkeys(names)]
    return ExpectedCluster(**{"mons": 1, "hosts": hosts, **changes})


def metered(osds: Sequence[Osd] = THREE_HOSTS, **changes: Any) -> ExpectedCluster:
    """With a meter for each node."""
    return expected(hosts=[host.replace(meters=[meter_id(host.node)]) for host in expected(osds).hosts], **changes)


def measurement(*points: Point, **changes: Any) -> Measurement:
    beside = {number: points[each.alongside].key.clients for number, each in enumerate(points) if each.alongside}
    clients = max((each.key.clients + beside.get(number, 0) for number, each in enumerate(points)), default=0)
    defaults = {
        "run_id": uuid.uuid4().hex[:8],
        "seed": 1,
        "cluster": expected(),
        "pools": [R2],
        "agents": [agent_id("client", rank) for rank in range(clients)],
        "ready_timeout_seconds": 90,
    }
    return Measurement(points=list(points), **defaults | changes)


def objects_in(ceph: LoopbackCeph, pool: str) -> list[tuple[str, ...]]:
    """The namespace and the name of each object that clients have written."""
    listed = (tuple(line.split("\t")) for line in ceph.rados("-p", pool, "--all", "ls").splitlines())
    return [each for each in listed if each[0] != NOTES_NAMESPACE]


class Run:
    def __init__(self, folder: Path, ceph_conf: Path | None, plan: Measurement) -> None:
        self.plan = plan
        self.folder = folder
        self.agents: dict[int, subprocess.Popen[bytes]] = {}
        self.meters: dict[str, subprocess.Popen[bytes]] = {}
        self.gateways: dict[int, subprocess.Popen[bytes]] = {}
        self.processes: list[subprocess.Popen[bytes]] = []
        self._ceph = ("--ceph-conf", ceph_conf) if ceph_conf else ()
        # An agent that is killed leaves its key behind.
        self._environment = os.environ | ({} if plan.cluster else {"TMPDIR": str(folder)})
        self._address = f"127.0.0.1:{free_port()}"
        folder.mkdir(parents=True)
        self._clients_ceph = self._ceph
        if ceph_conf and plan.cluster is None:
            # As in their pods, the agents of an existing cluster find no keyring.
            keyless = re.sub("keyring = .*", f"keyring = {folder}/keyring", ceph_conf.read_text())
            (folder / "ceph.conf").write_text(keyless)
            (folder / S3_KEYS_FILE).symlink_to(ceph_conf.with_name(S3_KEYS_FILE))
            self._clients_ceph = ("--ceph-conf", folder / "ceph.conf")
        (folder / "token").write_text(uuid.uuid4().hex)
        (folder / "measurement.json").write_text(plan.model_dump_json())
        self.term = 0
        self._start_conductor()

    def _start_conductor(self, *more: object) -> None:
        folder = self.folder
        self.conductor = self._start(
            "conductor",
            *("--measurement", folder / "measurement.json", *self._ceph, "--token-file", folder / "token"),
            *("--listen", self._address, "--records-dir", folder / "records", *more),
        )

    def start_successor(self, *more: object, elsewhere: bool = False) -> None:
        """`elsewhere`, it is found only by the agents that are started from now on."""
        self.term += 1
        if elsewhere:
            self._address = f"127.0.0.1:{free_port()}"
        self._start_conductor("--term", self.term, *more)

    def replace_conductor(self, *more: object) -> None:
        self.conductor.kill()
        self.conductor.wait()
        self.start_successor(*more)

    def await_line(self, words: str, seconds: float = 180) -> None:
        """Waits until the log has these words once more."""
        before = self.log().count(words)

        def said() -> bool:
            assert self.conductor.poll() is None, self.log()
            return self.log().count(words) > before

        wait_until(said, words, seconds)

    def start_agent(self, rank: int, token: Path | None = None) -> subprocess.Popen[bytes]:
        self.agents[rank] = self._start_agent(token, "--node", "client", "--rank", rank, *self._clients_ceph)
        return self.agents[rank]

    def start_gateway(self, rank: int) -> None:
        serving = ("--rank", rank, "--extra", "xrootd", "127.0.0.1")
        self.gateways[rank] = self._start_agent(None, "--node", "gateway", *serving, *self._ceph)

    def start_meter(self, name: str) -> None:
        node, _, *watched = name.split("/")
        cgroups = () if watched else ("--cgroups", "/sys/fs/cgroup")
        self.meters[name] = self._start_agent(None, "--node", node, *meter_arguments(name), *cgroups)

    def start_profiler(self, name: str) -> None:
        self.meters[name] = self._start_agent(None, "--node", name.partition("/")[0], "--profiler")

    def clean_up(self) -> int:
        cleanup = ("--cleanup", "--measurement", self.folder / "measurement.json", *self._ceph)
        return self._start("conductor", *cleanup).wait(timeout=150)

    def records(self) -> list[Record]:
        return [parse_record(path.read_text()) for path in sorted(self.folder.glob("records/record-*"))]

    def trials(self) -> list[TrialRecord]:
        return [record for record in self.records() if isinstance(record, TrialRecord)]

    def rows(self) -> list[Result]:
        trials = self.trials()
        return [
            summarize(each, [trial for trial in trials if trial.point == index])
            for index, each in enumerate(self.plan.points)
        ]

    def live(self) -> Reading | None:
        headers = {"Authorization": f"Bearer {(self.folder / 'token').read_text()}"}
        request = urllib.request.Request(f"http://{self._address}{LIVE_PATH}", headers=headers)
        with contextlib.suppress(OSError), urllib.request.urlopen(request, timeout=10) as reply:
            return Reading.model_validate_json(reply.read()) if reply.status == 200 else None
        return None

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def await_load(self, trials: int = 1, seconds_in: float = 0.5) -> None:
        def started() -> bool:
            assert self.conductor.poll() is None, self.log()
            return self.log().count("Starting point") >= trials

        wait_until(started, "the load to start", 120)
        time.sleep(seconds_in)

    def await_ready(self) -> ReadyRecord:
        def found() -> list[Record]:
            return [record for record in self.records() if isinstance(record, ReadyRecord | OutcomeRecord)]

        wait_until(found, "the cluster to be ready", self.plan.ready_timeout_seconds + 30)
        first = found()[0]
        assert isinstance(first, ReadyRecord), first
        return first

    def outcome(self, seconds: float = 300) -> OutcomeRecord:
        assert self.conductor.wait(timeout=seconds) == 0, self.log()
        last = self.records()[-1]
        assert isinstance(last, OutcomeRecord)
        return last

    def succeed(self) -> list[Result]:
        outcome = self.outcome()
        assert outcome.failure is None, f"{outcome}\n{self.log()}"
        return self.rows()

    def stop(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()

    def _start_agent(self, token: Path | None, *arguments: object) -> subprocess.Popen[bytes]:
        link = ("--conductor", f"http://{self._address}", "--token-file", token or self.folder / "token")
        return self._start("agent", *link, *arguments)

    def _start(self, program: str, *arguments: object) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", f"cephbench.{program}", *map(str, arguments)]
        with (self.folder / "log").open("ab") as log:
            self.processes.append(subprocess.Popen(command, stdout=log, stderr=log, env=self._environment))
        return self.processes[-1]


def _clean_up_here(ceph_conf: Path, plan: Measurement) -> None:
    """Does what `Run.clean_up` does, without the start of another program."""
    credentials = Credentials(ceph_conf, "admin")
    client = Client(credentials)
    # Some tests leave their cluster broken. Its client then stays open, since a command may still be using it.
    with contextlib.suppress(RadosError, RunFailed):
        client.connect({}, within=30, op_timeout=COMMAND_TIMEOUT_SECONDS)
        asyncio.run(clean_up(Ceph(client, credentials), Names(plan.run_id), Wait(120, "ClusterLost")))
        client.close()


@contextlib.contextmanager
def conduct(folder: Path, ceph_conf: Path | None, plan: Measurement, *, clean_up: bool = True) -> Iterator[Run]:
    run = Run(folder / plan.run_id, ceph_conf, plan)
    try:
        for rank in range(len(plan.agents)):
            run.start_agent(rank)
        for rank in range(len(plan.all_extra_agents)):
            run.start_gateway(rank)
        for meter in plan.meters:
            run.start_meter(meter)
        for profiler in plan.profilers:
            run.start_profiler(profiler)
        yield run
    finally:
        run.stop()
        if ceph_conf and clean_up:
            _clean_up_here(ceph_conf, plan)
