"""What happened to the cluster during a trial, by Ceph's word. It only reads."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from cephbench.api.base import Json
from cephbench.conductor.ceph import pgs
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.observers.base import ObservedTrial, Observer
from cephbench.conductor.runtime.concurrency import gather_or_cancel
from cephbench.conductor.runtime.publishing import now
from cephbench.protocol.findings import Finding

_MOST_ASKED_OF_SCRUBS = 128


@dataclass(frozen=True)
class ClusterEpochs:
    at: datetime
    osd_epoch: int
    election: int
    manager_epoch: int
    manager: int
    # The OSD map's flags, and each pool's entry in it by name.
    flags: frozenset[str]
    pools: dict[str, Json]

    @classmethod
    async def read(cls, ceph: Ceph, last: Self | None) -> Self:
        osds, quorum, mgr = await gather_or_cancel(map(ceph.mon, ("osd stat", "quorum_status", "mgr stat")))
        # The whole map of the managers is large.
        unchanged = last and last.manager_epoch == mgr["epoch"]
        manager = last.manager if last and unchanged else (await ceph.mon("mgr dump"))["active_gid"]
        at = now()
        # So is that of the OSDs.
        flags, pools = (last.flags, last.pools) if last and last.osd_epoch == osds["epoch"] else await _map(ceph)
        return cls(at, osds["epoch"], quorum["election_epoch"], mgr["epoch"], manager, flags, pools)


async def _map(ceph: Ceph) -> tuple[frozenset[str], dict[str, Json]]:
    dump = await ceph.mon("osd dump")
    return frozenset(dump["flags"].split(",")), {pool["pool_name"]: pool for pool in dump["pools"]}


class Epochs(Observer):
    """One serves a whole run, so that a map that has not changed is not read again."""

    began: ClusterEpochs
    ended: ClusterEpochs
    _last: ClusterEpochs | None = None

    async def before(self, trial: ObservedTrial) -> None:
        self.began = self._last = await ClusterEpochs.read(trial.prepared.ceph, self._last)

    async def after(self, trial: ObservedTrial) -> None:
        self.ended = self._last = await ClusterEpochs.read(trial.prepared.ceph, self._last)
        if self.began.election != self.ended.election:
            trial.events[Finding.DAEMON_RESTARTED] = "The monitors held an election."
        elif self.began.manager != self.ended.manager:
            trial.events[Finding.DAEMON_RESTARTED] = "The active manager was replaced."


@dataclass
class PgEvents(Observer):
    """Asks the loaded pools' placement groups whether they peered or were scrubbed."""

    epochs: Epochs
    pools: Collection[str]
    may_move: bool

    async def after(self, trial: ObservedTrial) -> None:
        began, ended = self.epochs.began, self.epochs.ended
        for pool in self.pools:
            trial.events |= await _pg_events(trial.prepared.ceph, pool, began, ended, may_move=self.may_move)


async def _pg_events(
    ceph: Ceph, pool: str, before: ClusterEpochs, after: ClusterEpochs, *, may_move: bool
) -> dict[Finding, str]:
    """PGs are asked only if the map has changed or allows scrubs."""
    remapped = after.osd_epoch != before.osd_epoch and not may_move
    if not remapped and {"noscrub", "nodeep-scrub"} <= after.flags:
        return {}
    names = pgs.names_of(after.pools[pool])
    if not remapped:
        names = names[:: math.ceil(len(names) / _MOST_ASKED_OF_SCRUBS)]
    asked = await ceph.query_pgs(
        names, lambda pg: (pg["info"]["history"]["same_interval_since"], _scrubbed(pg, before.at))
    )
    moved = sum(since > before.osd_epoch for since, _ in asked) if remapped else 0
    scrubbed = sum(was for _, was in asked)
    events = {}
    if moved:
        events[Finding.PGS_CHANGED] = f"{moved} of {len(asked)} placement groups had to peer again."
    if scrubbed:
        events[Finding.SCRUB] = f"{scrubbed} of {len(asked)} placement groups that were asked were scrubbed."
    return events


def _scrubbed(pg: Json, since: datetime) -> bool:
    return "scrubbing" in pg["state"] or datetime.fromisoformat(pg["info"]["history"]["last_scrub_stamp"]) > since
