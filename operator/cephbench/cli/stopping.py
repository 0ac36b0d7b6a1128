"""The signals that ask `run` to stop."""

import asyncio
import contextlib
import signal
from collections.abc import Iterator


class Stop:
    """The first signal counts. Later ones must not cut short the clearing up, or the saving of results."""

    def __init__(self) -> None:
        self.by: signal.Signals | None = None
        self._task: asyncio.Task[object] | None = None

    def _catch(self, number: int, _: object) -> None:
        if not self.by:
            self.by = signal.Signals(number)
            if self._task:
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        # Under nohup, a hangup is to be ignored.
        hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
        with contextlib.ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM, *hangup):
                stack.callback(signal.signal, number, signal.signal(number, self._catch))
            yield

    @contextlib.contextmanager
    def cancelling(self) -> Iterator[None]:
        """Has a signal cancel the present task, which has nothing to save and so need not look at `by`."""
        if self.by:
            raise asyncio.CancelledError
        self._task = asyncio.current_task()
        try:
            yield
        finally:
            self._task = None
