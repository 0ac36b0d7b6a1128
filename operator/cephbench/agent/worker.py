"""Carries out steps, one at a time. Every call blocks."""

import gc

from cephbench.agent import meter
from cephbench.agent.engines import ENGINES
from cephbench.agent.task import Cluster, Load, Schedule, StepFailed, Task
from cephbench.analysis.window import Window
from cephbench.librados.binding import libc
from cephbench.librados.client import OP_TIMEOUT_SECONDS, Client, Credentials
from cephbench.protocol import steps

_CONNECT_SECONDS = 10
# By default librados would hold 4 MiB operations to 25 in flight, whatever depth was asked for.
_DEFAULT_THROTTLES = {"objecter_inflight_ops": "1024", "objecter_inflight_op_bytes": str(100 * 2**20)}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def connect(credentials: Credentials) -> Cluster:
    # librados allocates a buffer for each operation. Kept by malloc, these cost no page faults.
    libc().mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
    libc().mallopt(_M_TRIM_THRESHOLD, 2**30)
    client = Client(credentials)
    # A throttle that the user set is part of the experiment.
    lifted = {name: "0" for name, default in _DEFAULT_THROTTLES.items() if client.option(name) == default}
    client.connect(lifted, within=_CONNECT_SECONDS, op_timeout=OP_TIMEOUT_SECONDS)
    return Cluster(client, credentials, lifted)


class Worker:
    def __init__(self, credentials: Credentials | None) -> None:
        self.clock_offset = 0.0
        self._credentials = credentials
        self._connected: Cluster | None = None
        self._prepared: Load | None = None

    def carry_out(self, step: steps.Step, task: Task) -> steps.Answer:
        prepared, self._prepared = self._prepared, None
        try:
            return self._dispatch(step, task, prepared) or steps.Done()
        finally:
            if prepared:
                prepared.close()

    def _dispatch(self, step: steps.Step, task: Task, prepared: Load | None) -> steps.Answer | None:
        match step:
            case steps.Connect():
                self._cluster()
            case steps.Fill(data=data):
                ENGINES[data.engine].fill(self._cluster(), data, task)
            case steps.Remove():
                for data in step.data:
                    ENGINES[data.engine].remove(self._cluster(), data, task)
            case steps.Prepare(load=load):
                # The last load's buffers hang in a reference cycle, and are better freed now than in a window.
                gc.collect()
                self._prepared = ENGINES[load.data.engine].prepare(self._cluster(), load)
            case steps.Start():
                if prepared is None:
                    raise StepFailed("no load was prepared")
                starts_at = step.at - self.clock_offset
                window = Window(starts_at + step.warmup_seconds, step.duration_seconds)
                return prepared.run(Schedule(starts_at, window, self.clock_offset), task)
            case steps.AwaitQuiet():
                return meter.await_quiet(step, task)
            case steps.WatchDevices():
                return meter.watch(step, task)
        return None

    def _cluster(self) -> Cluster:
        """With the newest map, so that no operation is first sent to the wrong OSD."""
        if self._credentials is None:
            raise StepFailed("this agent was given no Ceph credentials")
        self._connected = self._connected or connect(self._credentials)
        self._connected.client.fetch_latest_map()
        return self._connected
