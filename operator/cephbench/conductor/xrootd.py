"""The XRootD gateways during one attempt."""

import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from cephbench.conductor.loads import Load
from cephbench.conductor.rig import Rig
from cephbench.conductor.tasks import guarded
from cephbench.protocol import steps

T = TypeVar("T")

_UNMOUNT_SECONDS = 25


async def through_gateways(rig: Rig, loads: Sequence[Load], measure: Callable[[Sequence[Load]], Awaitable[T]]) -> T:
    """Measures with the gateways serving the load that wants them, if one does. Losing one voids the attempt."""
    served = next((load for load in loads if load.point.key.via == "xrootd"), None)
    if not served:
        return await measure(loads)
    fleet, gateways, folders = rig.fleet, rig.measurement.xrootd_gateways, served.data[0].folders
    assert gateways, "the plan names no gateway"
    assert folders
    order = steps.Serve(owner=folders.owner, mounting=folders.mounting, reading=served.point.key.read_share > 0)
    try:
        addresses = [each.address for each in await fleet.ask(dict.fromkeys(gateways, order), steps.Serving)]
        serving = fleet.ask(dict.fromkeys(gateways, steps.KeepServing()), steps.Done, busy_until=math.inf)
        return await guarded(measure([_at(load, addresses) if load is served else load for load in loads]), serving)
    finally:
        await fleet.canvass(dict.fromkeys(gateways, steps.Idle()), steps.Done, time.monotonic() + _UNMOUNT_SECONDS)


def _at(load: Load, addresses: list[str]) -> Load:
    """Each client starts where the one before it leaves off, so that the streams of all are spread evenly."""
    turns = (client * load.point.key.concurrency % len(addresses) for client in range(len(load.data)))
    data = [
        each.but(folders=each.folders and each.folders.but(gateways=addresses[turn:] + addresses[:turn]))
        for each, turn in zip(load.data, turns, strict=True)
    ]
    return replace(load, data=data)
