"""What happened to the cluster during a trial, by Ceph's word. It only reads."""

import math
from dataclasses import dataclass
from datetime import datetime

from cephbench.api.base import Json
from cephbench.conductor.ceph import pgs
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.observers.base import ObservedTrial, Observer
from cephbench.conductor.runtime.publishing import now
from cephbench.conductor.runtime.waiting import gather_or_cancel
from cephbench.protocol.findings import Finding

_MOST_ASKED_OF_SCRUBS = 128


@dataclass(frozen=True)
class _Reading:
    at: datetime
    osd_epoch: int
    election: int
    manager_epoch: int
    manager: int
    # The OSD map's flags, and each pool's entry in it by name.
    flags: frozenset[str]
    pools: dict[str, Json]


class Epochs(Observer):
    """Notices a new leader or manager. One serves a whole run, so that a map is read again only if it has changed."""

    began: _Reading
    ended: _Reading
    _last: _Reading | None = None

    async def before(self, trial: ObservedTrial) -> None:
        self.began = await self._read(trial.prepared.ceph)

    async def after(self, trial: ObservedTrial) -> None:
        self.ended = await self._read(trial.prepared.ceph)
        if self.began.election != self.ended.election:
            trial.seen.events[Finding.DAEMON_RESTARTED] = "The monitors held an election."
        elif self.began.manager != self.ended.manager:
            trial.seen.events[Finding.DAEMON_RESTARTED] = "The active manager was replaced."

    async def _read(self, ceph: Ceph) -> _Reading:
        osds, quorum, mgr = await gather_or_cancel(map(ceph.mon, ("osd stat", "quorum_status", "mgr stat")))
        last = self._last
        # The whole map of the managers is large, and so is that of the OSDs.
        unchanged = last and last.manager_epoch == mgr["epoch"]
        manager = last.manager if last and unchanged else (await ceph.mon("mgr dump"))["active_gid"]
        at = now()
        if last and last.osd_epoch == osds["epoch"]:
            flags, pools = last.flags, last.pools
        else:
            dump = await ceph.mon("osd dump")
            flags, pools = frozenset(dump["flags"].split(",")), {pool["pool_name"]: pool for pool in dump["pools"]}
        self._last = _Reading(at, osds["epoch"], quorum["election_epoch"], mgr["epoch"], manager, flags, pools)
        return self._last


@dataclass
class PgEvents(Observer):
    """Asks the loaded pools' placement groups whether they peered or were scrubbed."""

    epochs: Epochs

    async def after(self, trial: ObservedTrial) -> None:
        began, ended = self.epochs.began, self.epochs.ended
        remapped = ended.osd_epoch != began.osd_epoch and not trial.moves_data
        # PGs are asked only if the map has changed or allows scrubs.
        if not remapped and {"noscrub", "nodeep-scrub"} <= ended.flags:
            return
        for pool in {load.data[0].pool for load in trial.loads}:
            names = pgs.names_of(ended.pools[pool])
            if not remapped:
                names = names[:: math.ceil(len(names) / _MOST_ASKED_OF_SCRUBS)]
            asked = await trial.prepared.ceph.query_pgs(
                names, lambda pg: (pg["info"]["history"]["same_interval_since"], _scrubbed(pg, began.at))
            )
            of_all = f"of {len(asked)} placement groups"
            if remapped and (moved := sum(since > began.osd_epoch for since, _ in asked)):
                trial.seen.events[Finding.PGS_CHANGED] = f"{moved} {of_all} had to peer again."
            if scrubbed := sum(was for _, was in asked):
                trial.seen.events[Finding.SCRUB] = f"{scrubbed} {of_all} that were asked were scrubbed."


def _scrubbed(pg: Json, since: datetime) -> bool:
    return "scrubbing" in pg["state"] or datetime.fromisoformat(pg["info"]["history"]["last_scrub_stamp"]) > since
