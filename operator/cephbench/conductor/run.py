"""A whole measurement: from waiting for Ceph to the last trial."""

import asyncio
import gc
import logging
from datetime import datetime

from cephbench.analysis.thinning import TrialBudget
from cephbench.api.units import format_duration
from cephbench.conductor.ceph import client_key, lease
from cephbench.conductor.ceph.commands import connect
from cephbench.conductor.ceph.health import HealthWatch, await_still_healthy
from cephbench.conductor.ceph.notes import ClusterNotes
from cephbench.conductor.cluster import PreparedCluster
from cephbench.conductor.data import ageing, prefill
from cephbench.conductor.data.fill_levels import plan_fill_levels
from cephbench.conductor.runtime.agent_pool import AgentPool
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.process import Session
from cephbench.conductor.runtime.publishing import now
from cephbench.conductor.runtime.waiting import Wait, with_watchdog
from cephbench.conductor.setup import provenance
from cephbench.conductor.setup.prepare import prepare_cluster
from cephbench.conductor.trials.faults import InjectedFault, lift_inherited
from cephbench.conductor.trials.pool_target import PoolTarget
from cephbench.conductor.trials.runner import TrialRunner
from cephbench.conductor.trials.volume_target import VolumeTarget
from cephbench.librados.client import Credentials
from cephbench.protocol.measurement import Measurement
from cephbench.protocol.names import Names
from cephbench.protocol.records import WaitingRecord
from cephbench.protocol.steps import Login
from cephbench.workloads.registry import bytes_in_own_class

log = logging.getLogger(__name__)

_LONGEST_WAIT_FOR_METERS_SECONDS = 60


async def measure(
    measurement: Measurement, credentials: Credentials | None, session: Session, began_at: datetime | None
) -> None:
    """Raises RunFailed unless every trial was measured. For a successor, the time limit runs from `began_at`."""
    extra = [*measurement.all_extra_agents, *measurement.extra_meters]
    agent_pool = await session.serve([*measurement.agents, *measurement.meters, *extra, *measurement.profilers])
    publisher = session.publisher
    if measurement.trial_record_bytes is not None:
        publisher.keep_within(TrialBudget(measurement.points, measurement.trial_record_bytes))
    wait = Wait(measurement.ready_timeout_seconds, "ClusterNotReady", publisher.notices)
    spent = max((now() - began_at).total_seconds(), 0) if began_at else 0
    if not credentials:
        limit = _time_limit(measurement.volume_limits.max_duration, spent, "policy.volumeLimits.maxDuration")
        await with_watchdog(_measure_volumes(measurement, agent_pool, session, wait), limit)
        return
    ceph = await connect(credentials, wait)
    session.reached_ceph = True
    names, term = Names(measurement.run_id), session.term
    ceph = await lease.take(ceph, names, term, wait)

    async def on_existing() -> None:
        if publisher.was_ready:
            await await_still_healthy(ceph, wait)
        prepared = await prepare_cluster(ceph, measurement, wait, term)
        if (before := await prepared.notes.inherited("health", wait)) is None:
            await prepared.notes.write("health", before := (await ceph.mon("health"))["checks"])
        watch = HealthWatch(before)
        async with client_key.temporary_login(
            ceph, names, inherits=bool(term), lent=measurement.limits.file_system
        ) as login:
            await with_watchdog(_measure_on(prepared, agent_pool, session, login, wait), watch.keep_checking(ceph))

    if measurement.cluster:
        await lift_inherited(ClusterNotes(ceph, names, term), wait)
        await _measure_on(await prepare_cluster(ceph, measurement, wait, term), agent_pool, session, None, wait)
    else:
        setting = "the cluster's maxDuration in policy.existingClusters"
        await with_watchdog(on_existing(), _time_limit(measurement.limits.max_duration, spent, setting))


async def _time_limit(seconds: float, spent: float, setting: str) -> None:
    await asyncio.sleep(seconds - spent)
    raise RunFailed("TimeLimitReached", f"the load was stopped after {format_duration(seconds)}, which is {setting}")


async def _measure_volumes(measurement: Measurement, agent_pool: AgentPool, session: Session, wait: Wait) -> None:
    volumes = VolumeTarget(measurement, agent_pool, session.publisher, session.stop)
    await volumes.await_agents(measurement.agents, wait)
    if not session.publisher.was_ready:
        ready = await provenance.describe_clients(measurement, agent_pool)
        session.publisher.publish(ready.replace(prefill_seconds=volumes.longest_prefill_seconds))
    await TrialRunner(measurement, dict.fromkeys(range(len(measurement.points)), volumes), agent_pool, session).run()
    if measurement.volume_life:
        # Kubernetes' client library is slow to import, and no other run needs it.
        from cephbench.conductor.life.rounds import time_lives

        session.stop.between_trials()
        await time_lives(measurement.volume_life, session.publisher)


async def _measure_on(
    prepared: PreparedCluster, agent_pool: AgentPool, session: Session, login: Login | None, wait: Wait
) -> None:
    measurement, publisher = prepared.measurement, session.publisher
    if publisher.was_ready:
        # The pools may have taken all the time to heal.
        wait = Wait(measurement.ready_timeout_seconds, "ClusterLost", publisher.notices)
    if bytes_in_own_class(measurement.points):
        publisher.publish(WaitingRecord(at=now(), waiting_for="the clients to get their volumes", has_pools=True))
    # An unsafe fault is refused before any load.
    for fault, pool in dict.fromkeys((point.fault, point.key.pool) for point in measurement.points):
        if fault and fault.harms:
            await InjectedFault.plan(prepared, fault, [prepared.pools[pool].name])
    levels = await plan_fill_levels(prepared, agent_pool, wait)
    prefill.check_time_limit(levels, measurement, prepared.media)
    pools = PoolTarget(prepared, levels, agent_pool, publisher, session.stop, login)
    volumes = VolumeTarget(measurement, agent_pool, publisher, session.stop, login)
    await pools.await_agents(measurement.agents, wait)
    patience = min(_LONGEST_WAIT_FOR_METERS_SECONDS, measurement.ready_timeout_seconds)
    try:
        meters = [*measurement.meters, *measurement.profilers]
        await agent_pool.await_present(meters, "the meters", Wait(patience, "ClientsLost", publisher.notices))
    except RunFailed as problem:
        log.warning("Going on without their figures, having %s", problem)
    if not publisher.was_ready:
        ready = await provenance.describe(prepared, agent_pool)
        aged = sum(ageing.amounts(prepared, levels).values())
        writing = prefill.longest_seconds(levels, measurement.points, aged) + volumes.longest_prefill_seconds
        publisher.publish(ready.replace(prefill_seconds=writing))
    # A large cluster's description stays for the whole run, and each collection would walk through it.
    gc.collect()
    gc.freeze()
    targets = {index: volumes if point.key.on_volumes else pools for index, point in enumerate(measurement.points)}
    await TrialRunner(measurement, targets, agent_pool, session).run()
