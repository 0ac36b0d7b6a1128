"""A whole measurement: from waiting for Ceph to the last trial."""

import asyncio
import gc
import logging
from functools import partial

from cephbench.analysis.thinning import TrialBudget
from cephbench.api.units import format_duration
from cephbench.conductor.ceph import client_key
from cephbench.conductor.ceph.commands import connect
from cephbench.conductor.ceph.health import HealthWatch, read_checks
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.data import prefill
from cephbench.conductor.data.fill_levels import plan_fill_levels
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.concurrency import with_watchdog
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.publishing import Publisher, now, truncate
from cephbench.conductor.runtime.waiting import Notices, Wait
from cephbench.conductor.setup import provenance
from cephbench.conductor.setup.prepare import prepare_cluster
from cephbench.conductor.trials.context import RunContext
from cephbench.conductor.trials.faults import InjectedFault
from cephbench.conductor.trials.runner import TrialRunner, await_agents
from cephbench.librados.client import Credentials
from cephbench.protocol.measurement import Measurement
from cephbench.protocol.records import WaitingRecord
from cephbench.protocol.steps import Login

log = logging.getLogger(__name__)

_LONGEST_WAIT_FOR_METERS_SECONDS = 60


async def measure(
    measurement: Measurement,
    credentials: Credentials,
    agent_pool: AgentPool,
    publisher: Publisher,
    connected: asyncio.Event,
) -> None:
    """Raises RunFailed unless every trial was measured."""
    if measurement.trial_record_bytes is not None:
        publisher.budget = TrialBudget(measurement.points, measurement.trial_record_bytes)
    notices = Notices(lambda what: publisher.publish(WaitingRecord(at=now(), waiting_for=truncate(what))))
    wait = Wait(measurement.ready_timeout_seconds, "ClusterNotReady", notices)
    ceph = await connect(credentials, wait)
    connected.set()
    measure_on = partial(_measure_on, measurement, agent_pool, publisher, wait, notices)

    async def on_existing() -> None:
        prepared = await prepare_cluster(ceph, measurement, wait)
        watch = HealthWatch(await read_checks(ceph))
        async with client_key.lent(ceph, prepared.pool_factory.names) as login:
            await with_watchdog(measure_on(prepared, login), watch.keep_checking(ceph))

    if measurement.cluster:
        await measure_on(await prepare_cluster(ceph, measurement, wait), None)
    else:
        await with_watchdog(on_existing(), _time_limit(measurement.limits.max_duration))


async def _time_limit(seconds: float) -> None:
    await asyncio.sleep(seconds)
    limit = f"{format_duration(seconds)}, which is the cluster's maxDuration in policy.existingClusters"
    raise RunFailed("TimeLimitReached", f"the load was stopped after {limit}")


async def _measure_on(
    measurement: Measurement,
    agent_pool: AgentPool,
    publisher: Publisher,
    wait: Wait,
    notices: Notices,
    prepared: PreparedCluster,
    login: Login | None,
) -> None:
    await _refuse_unsafe_faults(prepared, measurement)
    levels = await plan_fill_levels(prepared, measurement, wait)
    prefill.check_time_limit(levels, measurement)
    await await_agents(agent_pool, measurement, measurement.agents, login, wait)
    await _await_meters(agent_pool, measurement, notices)
    ready = await provenance.describe(prepared, agent_pool, measurement)
    publisher.publish(ready.replace(prefill_seconds=prefill.longest_seconds(levels, measurement.points)))
    # A large cluster's description stays for the whole run, and each collection would walk through it.
    gc.collect()
    gc.freeze()
    context = RunContext(prepared, agent_pool, measurement, ready.fsid, login)
    await TrialRunner(context, publisher, notices).run(levels)


async def _refuse_unsafe_faults(prepared: PreparedCluster, measurement: Measurement) -> None:
    for fault, pool in dict.fromkeys((point.fault, point.key.pool) for point in measurement.points):
        if fault and fault.harms:
            await InjectedFault.plan(prepared, fault, measurement.seed, [prepared.pools[pool].name])


async def _await_meters(agent_pool: AgentPool, measurement: Measurement, notices: Notices) -> None:
    async def pending_reason() -> str | None:
        return agent_pool.absent([*measurement.meters, *measurement.profilers])

    seconds = min(_LONGEST_WAIT_FOR_METERS_SECONDS, measurement.ready_timeout_seconds)
    try:
        await Wait(seconds, "ClientsLost", notices).until("the meters", pending_reason)
    except RunFailed as problem:
        log.warning("Going on without their figures, having %s", problem)
