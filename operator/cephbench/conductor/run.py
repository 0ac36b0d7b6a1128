"""A whole measurement: from waiting for Ceph to the last trial."""

import asyncio
import gc
import logging
from functools import partial

from cephbench.analysis.thinning import TrialBudget
from cephbench.api.units import format_duration
from cephbench.conductor import client_key, prefill, provenance
from cephbench.conductor.ceph import connect
from cephbench.conductor.errors import RunFailed
from cephbench.conductor.faults import Strike
from cephbench.conductor.fleet import Fleet
from cephbench.conductor.health import HealthWatch, read_checks
from cephbench.conductor.publishing import Publisher, now, sentence
from cephbench.conductor.rig import Rig
from cephbench.conductor.site import Site, establish
from cephbench.conductor.stages import plan_stages, trial_order
from cephbench.conductor.sweep import Sweep, await_agents
from cephbench.conductor.tasks import guarded
from cephbench.conductor.waiting import Notices, Wait
from cephbench.librados.client import Credentials
from cephbench.protocol.measurement import Measurement
from cephbench.protocol.records import WaitingRecord
from cephbench.protocol.steps import Login

log = logging.getLogger(__name__)

_LONGEST_WAIT_FOR_METERS_SECONDS = 60


async def measure(
    measurement: Measurement, credentials: Credentials, fleet: Fleet, publisher: Publisher, connected: asyncio.Event
) -> None:
    """Raises RunFailed unless every trial was measured."""
    if measurement.trial_record_bytes is not None:
        publisher.budget = TrialBudget(measurement.points, measurement.trial_record_bytes)
    notices = Notices(lambda what: publisher.publish(WaitingRecord(at=now(), waiting_for=sentence(what))))
    wait = Wait(measurement.ready_timeout_seconds, "ClusterNotReady", notices)
    ceph = await connect(credentials, wait)
    connected.set()
    measure_on = partial(_measure_on, measurement, fleet, publisher, wait, notices)

    async def on_existing() -> None:
        site = await establish(ceph, measurement, wait)
        watch = HealthWatch(await read_checks(ceph))
        async with client_key.lent(ceph, site.maker.names) as login:
            await guarded(measure_on(site, login), watch.keep_checking(ceph))

    if measurement.cluster:
        await measure_on(await establish(ceph, measurement, wait), None)
    else:
        await guarded(on_existing(), _time_limit(measurement.limits.max_duration))


async def _time_limit(seconds: float) -> None:
    await asyncio.sleep(seconds)
    limit = f"{format_duration(seconds)}, which is the cluster's maxDuration in policy.existingClusters"
    raise RunFailed("TimeLimitReached", f"the load was stopped after {limit}")


async def _measure_on(
    measurement: Measurement,
    fleet: Fleet,
    publisher: Publisher,
    wait: Wait,
    notices: Notices,
    site: Site,
    login: Login | None,
) -> None:
    await _refuse_unsafe_faults(site, measurement)
    stages = await plan_stages(site, measurement, wait)
    prefill.check_time_limit(stages, measurement)
    await await_agents(fleet, [*measurement.agents, *measurement.xrootd_gateways], login, wait)
    await _await_meters(fleet, measurement, notices)
    ready = await provenance.describe(site, fleet, measurement)
    publisher.publish(ready.but(prefill_seconds=prefill.longest_seconds(stages, measurement.points)))
    # A large cluster's description stays for the whole run, and each collection would walk through it.
    gc.collect()
    gc.freeze()
    order = list(trial_order(measurement.points, measurement.seed))
    await Sweep(Rig(site, fleet, measurement, ready.fsid, login), publisher, notices).run(stages, order)


async def _refuse_unsafe_faults(site: Site, measurement: Measurement) -> None:
    for fault, pool in dict.fromkeys((point.fault, point.key.pool) for point in measurement.points):
        if fault and fault.harms:
            await Strike.plan(site, fault, measurement.seed, [site.pools[pool].name])


async def _await_meters(fleet: Fleet, measurement: Measurement, notices: Notices) -> None:
    async def missing() -> str | None:
        return fleet.absent([*measurement.meters, *measurement.profilers])

    seconds = min(_LONGEST_WAIT_FOR_METERS_SECONDS, measurement.ready_timeout_seconds)
    try:
        await Wait(seconds, "ClientsLost", notices).until("the meters", missing)
    except RunFailed as problem:
        log.warning("Going on without their figures, having %s", problem)
