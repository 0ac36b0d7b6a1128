"""The XRootD gateways during one attempt."""

import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from cephbench.conductor.runtime.concurrency import with_watchdog
from cephbench.conductor.trials.context import RunContext
from cephbench.conductor.trials.loads import TrialLoad
from cephbench.protocol import steps

T = TypeVar("T")

_UNMOUNT_SECONDS = 25


async def through_gateways(
    context: RunContext, loads: Sequence[TrialLoad], measure: Callable[[Sequence[TrialLoad]], Awaitable[T]]
) -> T:
    """Measures with the gateways serving the load that wants them, if one does. Losing one voids the attempt."""
    served = next((load for load in loads if load.point.key.via == "xrootd"), None)
    if not served:
        return await measure(loads)
    agent_pool, gateways, folders = context.agent_pool, context.measurement.xrootd_gateways, served.data[0].folders
    assert gateways, "the plan names no gateway"
    assert folders
    order = steps.Serve(owner=folders.owner, mounting=folders.mounting, reading=served.point.key.read_share > 0)
    try:
        addresses = [
            each.address for each in await agent_pool.request_all(dict.fromkeys(gateways, order), steps.Serving)
        ]
        serving = agent_pool.request_all(dict.fromkeys(gateways, steps.KeepServing()), steps.Done, busy_until=math.inf)
        return await with_watchdog(
            measure([_at(load, addresses) if load is served else load for load in loads]), serving
        )
    finally:
        await agent_pool.request_best_effort(
            dict.fromkeys(gateways, steps.Idle()), steps.Done, time.monotonic() + _UNMOUNT_SECONDS
        )


def _at(load: TrialLoad, addresses: list[str]) -> TrialLoad:
    """Each client starts where the one before it leaves off, so that the streams of all are spread evenly."""
    turns = (client * load.point.key.concurrency % len(addresses) for client in range(len(load.data)))
    data = [
        each.replace(folders=each.folders and each.folders.replace(gateways=addresses[turn:] + addresses[:turn]))
        for each, turn in zip(load.data, turns, strict=True)
    ]
    return replace(load, data=data)
