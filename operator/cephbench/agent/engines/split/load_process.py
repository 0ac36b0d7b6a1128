"""A process that makes one share of a client's load. Its pipe to the agent is its standard input."""

import gc
import logging
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from multiprocessing.connection import Connection

from cephbench.agent.engines import connection, payload
from cephbench.agent.engines.base import LoadSchedule, PreparedLoad
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.split.multiprocess import STOP_SECONDS, Assignment, ProcessOrder, ProcessStatus
from cephbench.agent.runtime.step import StepContext, StepFailed, failure
from cephbench.analysis.measure.window import Window
from cephbench.protocol.samples import ProgressSample, Sample
from cephbench.protocol.steps import LEASE_SECONDS


class LoadProcess:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._task = StepContext()
        self._cluster: CephConnection | None = None
        self._load: PreparedLoad | None = None
        self._running: tuple[LoadSchedule, Future[Sample]] | None = None

    def serve(self, line: Connection) -> None:
        """Obeys until the agent hangs up or dies, or falls silent during a load."""
        while line.poll(LEASE_SECONDS if self._running else None):
            if (order := line.recv()) is None:
                self._release()
                continue
            try:
                line.send(self._obey(order))
            except Exception as error:
                line.send(failure(error))

    def stop(self) -> None:
        self._task.aborted.set()
        if self._running:
            wait([self._running[1]], STOP_SECONDS)

    def _obey(self, order: ProcessOrder) -> ProcessStatus | None:
        match order:
            case Assignment():
                self._cluster = self._cluster or CephConnection(order.credentials)
                self._cluster.refresh()
                self._load = order.make(self._cluster, order.load, order.share)
            case LoadSchedule():
                assert self._load
                self._task = StepContext()
                self._running = order, self._thread.submit(self._load.run, order, self._task)
            case Window():
                return self._status(order)
        return None

    def _status(self, window: Window) -> ProcessStatus:
        assert self._running
        schedule, sample = self._running
        if window != schedule.window:
            due = window.parts_from(schedule.window)
            schedule.move(window)
            if time.monotonic() >= due:
                raise StepFailed("one of its processes heard too late that the window had moved")
        return ProcessStatus(self._task.progress(), self._task.mark(), sample.result() if sample.done() else None)

    def _release(self) -> None:
        """This process may now be idle for long, while the plan gives its memory to other loads."""
        if self._load:
            self._load.close()
            self._load, self._running, self._task = None, None, StepContext()
            payload.forget_blocks()
            gc.collect()
            connection.release_kept_memory()


def main() -> None:
    # Otherwise its first use would hold up a load.
    ProgressSample.model_rebuild()
    child = LoadProcess()
    try:
        child.serve(Connection(0))
    except (EOFError, ConnectionError):
        pass
    except Exception:
        logging.exception("A load process failed")
    finally:
        child.stop()
        # An orderly exit would wait for a thread that may be stuck in librados.
        os._exit(1)


if __name__ == "__main__":
    main()
