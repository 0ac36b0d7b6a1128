"""A process that makes one share of a client's native load. Its line to the agent is its standard input."""

import gc
import logging
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from multiprocessing.connection import Connection

from cephbench.agent import connection, payload
from cephbench.agent.lanes import STOP_SECONDS, Assignment, Order, Standing
from cephbench.agent.native import NativeLoad
from cephbench.agent.task import Cluster, Schedule, StepFailed, Task
from cephbench.analysis.window import Window
from cephbench.protocol.samples import Mark, Sample
from cephbench.protocol.steps import LEASE_SECONDS, Failed


class Lane:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._task = Task()
        self._cluster: Cluster | None = None
        self._load: NativeLoad | None = None
        self._running: tuple[Schedule, Future[Sample]] | None = None

    def serve(self, line: Connection) -> None:
        """Until the agent hangs up or dies, or falls silent during a load."""
        while line.poll(LEASE_SECONDS if self._running else None):
            if (order := line.recv()) is None:
                self._release()
                continue
            try:
                line.send(self._obey(order))
            except Exception as error:
                line.send(Failed(reason=(str(error) or type(error).__name__)[:1000]))

    def stop(self) -> None:
        self._task.aborted.set()
        if self._running:
            wait([self._running[1]], STOP_SECONDS)

    def _obey(self, order: Order) -> Standing | None:
        match order:
            case Assignment():
                self._cluster = self._cluster or connection.connect(order.credentials)
                self._cluster.client.fetch_latest_map()
                self._load = NativeLoad(self._cluster, order.load, order.share)
            case Schedule():
                assert self._load
                self._task = Task()
                self._running = order, self._thread.submit(self._load.run, order, self._task)
            case Window():
                return self._standing(order)
        return None

    def _standing(self, window: Window) -> Standing:
        assert self._running
        schedule, sample = self._running
        if window != schedule.window:
            schedule.move(window)
            if time.monotonic() >= window.opens_at:
                raise StepFailed("one of its processes heard too late that the warm-up was over")
        return Standing(self._task.progress(), self._task.mark(), sample.result() if sample.done() else None)

    def _release(self) -> None:
        """A lane may now be idle for long, while the plan gives its memory to other loads."""
        if self._load:
            self._load.close()
            self._load, self._running, self._task = None, None, Task()
            payload.forget_blocks()
            gc.collect()
            connection.release_kept_memory()


def main() -> None:
    # Or its first use would hold up a load.
    Mark.model_rebuild()
    lane = Lane()
    try:
        lane.serve(Connection(0))
    except (EOFError, ConnectionError):
        pass
    except Exception:
        logging.exception("A lane failed")
    finally:
        lane.stop()
        # An orderly exit would wait for a thread that may be stuck in librados.
        os._exit(1)


if __name__ == "__main__":
    main()
