"""Clients and meters that make no load, each with connections of its own, and answers as large as real ones."""

import asyncio
import functools
import json
import math
import random
import re
import time
from collections.abc import Callable
from typing import Self

from cephbench.agent.system import host
from cephbench.analysis.measure.counter_series import reading_moments
from cephbench.analysis.measure.window import Window, WindowCounter
from cephbench.protocol import steps
from cephbench.protocol.samples import Counted, Sample
from cephbench.protocol.usage import ClientUse, HostUse, ProcessUse, UsageTotals

OP_BYTES = 4096
_PINGS = 4
_DONE = steps.Done().model_dump_json()
_HOST = HostUse(boot_id="0d6a2f0e-6d3c-4a41-9c55-0f4d1f6f7a11", busy_share=0.41, link="eth0", link_share=0.2)


def process_use(moments: list[float], **rates: float) -> ProcessUse:
    rates |= {"userSeconds": 0.31, "systemSeconds": 0.12}
    readings = [UsageTotals(at=at, values={name: 1000 + rate * at for name, rate in rates.items()}) for at in moments]
    return ProcessUse(readings=readings, allowed_cores=64, busiest_thread_cores=0.2, throttled_share=0)


@functools.cache
def sample(seconds: float, ops: int) -> Sample:
    """Its latencies scatter over a factor of a thousand, which fills more buckets than a healthy cluster's do."""
    chance, counter = random.Random(1), WindowCounter(Window(0, seconds))
    for number in range(ops):
        ended = round(number / ops * seconds * 1e9)
        counter.add(ended - round(chance.lognormvariate(math.log(2e7), 1)), ended, OP_BYTES)
    use = ClientUse(process=process_use([0, seconds], rxBytes=1e5, txBytes=2 * OP_BYTES * ops / seconds), host=_HOST)
    counted = Counted(work=counter.work())
    return Sample(
        started_at=0, progress=counted, loops=["c"], total_ops=ops, total_bytes=ops * OP_BYTES, cpu_seconds=9.5, use=use
    )


@functools.cache
def _sample_text(at: float, seconds: float, ops: int) -> str:
    return sample(seconds, ops).replace(started_at=at).model_dump_json(exclude_none=True)


@functools.cache
def _description() -> str:
    return host.describe(steps.Describe()).model_dump_json(exclude_none=True)


class Connection:
    """Just enough HTTP. With a full client, this one process would be slower than the conductor that it measures."""

    def __init__(self, address: str, token: str) -> None:
        self._host, _, self._port = address.partition(":")
        self._headers = f"HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\nContent-Length:"

    async def __aenter__(self) -> Self:
        while True:
            try:
                self._reader, self._writer = await asyncio.open_connection(self._host, self._port)
                return self
            except ConnectionError:
                await asyncio.sleep(1)

    async def __aexit__(self, *_: object) -> None:
        self._writer.close()

    async def post(self, path: str, text: str = "") -> bytes:
        body = text.encode()
        self._writer.write(f"POST {path} {self._headers} {len(body)}\r\n\r\n".encode() + body)
        head = await self._reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 20"), head
        length = re.search(rb"Content-Length: (\d+)", head)
        return await self._reader.readexactly(int(length[1]) if length else 0)


class Agent:
    def __init__(self, name: str, ops: int, connect: Callable[[], Connection]) -> None:
        self._sender = {"agent": name, "incarnation": "only"}
        self._ops = ops
        self._connect = connect
        self._started_at = math.inf
        self._written = 0
        self._reporting = asyncio.Lock()

    async def serve(self) -> None:
        tag = None
        # A real agent's polls take turns on two connections, so one is open when it has an answer.
        async with self._connect() as polls, self._connect() as reports, asyncio.TaskGroup() as obeying:
            while True:
                now = time.monotonic()
                ops = round(max(now - self._started_at, 0) * 100)
                mark = {"at": now, "ops": ops, "latencySeconds": ops * 0.02} if ops else None
                poll = self._sender | {"has": tag, "progress": round(now), "mark": mark}
                if reply := await polls.post(steps.POLL_PATH, json.dumps(poll)):
                    order = steps.AgentOrder.model_validate_json(reply)
                    tag = order.tag.to_json()
                    obeying.create_task(self._obey(order.step, tag, reports))
                    if isinstance(order.step, steps.Exit):
                        return

    async def _obey(self, step: steps.Step, tag: dict, connection: Connection) -> None:
        envelope, answer = json.dumps(self._sender | {"tag": tag}), await self._answer(step)
        async with self._reporting:
            for _ in range(_PINGS * isinstance(step, steps.Prepare | steps.Connect)):
                await connection.post(steps.CLOCK_PATH)
            await connection.post(steps.REPORT_PATH, f'{envelope[:-1]}, "answer": {answer}}}')

    async def _answer(self, step: steps.Step) -> str:
        match step:
            case steps.Describe():
                return _description()
            case steps.Start():
                self._started_at, text = step.at, _sample_text(step.at, step.duration_seconds, self._ops)
                await asyncio.sleep(step.at + step.warmup_seconds + step.duration_seconds - time.monotonic())
                self._started_at = math.inf
                return text
            case steps.AwaitQuiet():
                self._written += 3 * OP_BYTES * self._ops // len(step.devices)
                return steps.DeviceTotals(written_bytes=dict.fromkeys(step.devices, self._written)).model_dump_json()
            case steps.Watch():
                return await self._watch(step)
        return _DONE

    async def _watch(self, step: steps.Watch) -> str:
        opens_at, window = time.monotonic() + step.opens_in_seconds, Window(0, step.duration_seconds)
        moments = reading_moments(window, step.interval_seconds)
        osds = dict.fromkeys(step.osds, process_use(moments, readBytes=1e4, writtenBytes=4e6))
        watched = steps.Watched(host=_HOST, osds=osds, written_bytes=[40_000_000] * window.intervals)
        text = watched.model_dump_json(exclude_none=True)
        await asyncio.sleep(opens_at + moments[-1] - time.monotonic())
        return text


async def serve(address: str, token: str, names: list[str], ops: int) -> None:
    connect = functools.partial(Connection, address, token)
    await asyncio.gather(*(Agent(name, ops, connect).serve() for name in names))
