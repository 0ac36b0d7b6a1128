"""Makes the pools under test, and holds each to what was asked for."""

import errno
import logging
from collections.abc import Mapping
from dataclasses import dataclass

from cephbench.api.base import Json
from cephbench.api.status.pools import ObservedCompression, ObservedErasureCode, ObservedPool
from cephbench.conductor.ceph import crush_rules
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.ceph.crush_rules import rejected
from cephbench.conductor.ceph.osds import Osd, eligible
from cephbench.conductor.ceph.pgs import await_each, is_clean, names_of, read_pool
from cephbench.conductor.ceph.pool_layout import PgMap, PoolLayout, host_spread, shares
from cephbench.conductor.ceph.upmap import balanced
from cephbench.conductor.runtime.waiting import Wait
from cephbench.librados.binding import RadosError
from cephbench.protocol.measurement import Measurement, PoolPlan
from cephbench.protocol.names import APPLICATION, RUN_KEY, Names
from cephbench.workloads.registry import KINDS

log = logging.getLogger(__name__)

# An OSD that does not say is taken to have the largest default of any release.
_ASSUMED_ALLOCATION_BYTES = 64 * 1024
_FILESTORE_BLOCK_BYTES = 4096


@dataclass(frozen=True)
class CephPool:
    """A pool in Ceph that is clean and was read back."""

    name: str
    id: int
    # The index of its plan among the measurement's.
    index: int
    plan: PoolPlan
    layout: PoolLayout
    observed: ObservedPool
    # The share of the objects for which each OSD is the primary.
    primaries: Mapping[int, float]


@dataclass(frozen=True)
class PoolFactory:
    ceph: Ceph
    names: Names
    osds: dict[int, Osd]
    root: str
    balance: bool
    # The names of the plans whose loads overwrite parts of objects.
    overwritten: frozenset[str]
    # Whether rules name a class. They do not where the cluster has one class, and its own rules name none.
    class_rules: bool
    # Whether a conductor that was lost has finished the pools. They are then only read back.
    inherited: bool = False

    async def create(self, index: int, plan: PoolPlan, wait: Wait, name: str = "") -> CephPool:
        assert plan.pgs, "the plan gives the pool no placement groups"
        name = name or self.names.pool(index)

        async def make() -> None:
            try:
                await crush_rules.create(self.ceph, self.names, index, self._for_rule(plan), self.root)
                await self._create_pool(name, index, plan)
            except RadosError as error:
                # Every command can be repeated. Rook removes a rule that no pool uses yet.
                rule_gone = error.errno == errno.ENOENT and self.names.rule(index) in str(error)
                if rule_gone or error.errno in (errno.ETIMEDOUT, errno.EAGAIN):
                    raise
                raise rejected(plan, f"Ceph refused {error}") from None

        if not self.inherited:
            await wait.until(f"pool {plan.name} to be created", make)
        return await self._settle(name, index, plan, wait)

    async def create_twin(self, pool: CephPool, name: str, wait: Wait) -> CephPool:
        """An empty pool with the same rule, profile and number of PGs."""
        if not self.inherited:
            await self._create_pool(name, pool.index, pool.plan)
        return await self._settle(name, pool.index, pool.plan, wait)

    def usable(self, plan: PoolPlan) -> list[Osd]:
        return eligible(self.osds, self.root, plan.device_class)

    def _for_rule(self, plan: PoolPlan) -> PoolPlan:
        return plan if self.class_rules else plan.replace(device_class=None)

    def _flags(self, plan: PoolPlan) -> dict[str, bool]:
        if plan.erasure_code is None:
            return {}
        # FileStore cannot do overwrites.
        able = all(osd.object_store == "bluestore" for osd in self.usable(plan))
        overwrites = able and (plan.name in self.overwritten or plan.erasure_code.optimizations)
        return {"ec_overwrites": overwrites, "ec_optimizations": plan.erasure_code.optimizations}

    async def _create_pool(self, name: str, index: int, plan: PoolPlan) -> None:
        log.info("Creating pool %s for %s", name, plan.name)
        mon, pgs = self.ceph.mon, plan.pgs
        kind: Json = {"pool_type": "replicated", "size": max(plan.size, 2)}
        if plan.erasure_code:
            kind = {"pool_type": "erasure", "erasure_code_profile": self.names.profile(index)}
        rule = self.names.rule(index)
        await mon("osd pool create", pool=name, pg_num=pgs, pgp_num=pgs, rule=rule, autoscale_mode="off", **kind)
        # These go in turn, since changes to one pool that share an epoch can overwrite each other.
        await mon("osd pool application enable", pool=name, app=APPLICATION)
        await mon("osd pool application set", pool=name, app=APPLICATION, key=RUN_KEY, value=self.names.run_id)
        for flag, wanted in self._flags(plan).items():
            if wanted:
                await mon("osd pool set", pool=name, var=f"allow_{flag}", val="true")
        for option, value in _options(plan).items():
            await mon("osd pool set", pool=name, var=option, val=value)
        if plan.size == 1:
            await mon("osd pool set", pool=name, var="size", val="1", yes_i_really_mean_it=True)

    async def await_clean(self, name: str, plan: PoolPlan, wait: Wait) -> PgMap:
        what, entry = f"pool {plan.name} to have {plan.pgs} PGs", dict[str, int]()

        async def pending_reason() -> str | None:
            entry.update(await read_pool(self.ceph, name))
            counts = entry["pg_num"], entry["pg_placement_num"]
            return None if counts == (plan.pgs, plan.pgs) else f"{what} (pg_num {counts[0]}, pgp_num {counts[1]})"

        await wait.until(what, pending_reason)
        what, osds = f"pool {plan.name} to be active+clean", [osd.id for osd in self.usable(plan)]
        return await await_each(self.ceph, names_of(entry), is_clean, what, osds, wait, gently=False)

    async def _settle(self, name: str, index: int, plan: PoolPlan, wait: Wait) -> CephPool:
        placed = await self.await_clean(name, plan, wait)
        entry = await read_pool(self.ceph, name)
        if self.balance and not self.inherited and await self._even_out(entry, plan, placed):
            placed = await self.await_clean(name, plan, wait)
        rule_id, profile = await crush_rules.read_back(self.ceph, self.names, index, self._for_rule(plan), self.root)
        self._check(plan, entry, rule_id)
        observed = self._observe(plan, entry, profile, placed)
        if plan.failure_domain == "host" and observed.most_on_one_host > plan.chunks_per_host:
            raise rejected(plan, f"Ceph put {observed.most_on_one_host} chunks of one PG on one host")
        if plan.failure_domain == "rack" and any(len({self.osds[osd].rack for osd in pg}) < len(pg) for pg in placed):
            raise rejected(plan, "Ceph put several chunks of one PG in one rack")
        held = shares(placed)
        layout = PoolLayout(
            shares=held,
            data_chunks=plan.erasure_code.k if plan.erasure_code else 1,
            stripe_unit_bytes=observed.erasure_coded.stripe_unit_bytes if observed.erasure_coded else 1,
            allocation_bytes=max(_allocation_bytes(self.osds[osd]) for osd in held),
        )
        return CephPool(name, entry["pool"], index, plan, layout, observed, shares([pg[:1] for pg in placed]))

    async def _even_out(self, entry: Json, plan: PoolPlan, placed: PgMap) -> bool:
        per_host = plan.chunks_per_host if plan.failure_domain != "osd" else None
        evened, moves = balanced(placed, self.usable(plan), per_host, plan.failure_domain), []
        for pg, before, after in zip(names_of(entry), placed, evened, strict=True):
            if pairs := [osd for old, new in zip(before, after, strict=True) if old != new for osd in (old, new)]:
                moves.append({"pgid": pg, "id": pairs})
        await self.ceph.mon_each("osd pg-upmap-items", moves)
        return bool(moves)

    def _check(self, plan: PoolPlan, entry: Json, rule_id: int) -> None:
        flags = entry["flags_names"].split(",")
        facts = {
            "size": (plan.size, entry["size"]),
            "crush_rule": (rule_id, entry["crush_rule"]),
            "pg_autoscale_mode": ("off", entry["pg_autoscale_mode"]),
            "application": ({RUN_KEY: self.names.run_id}, entry["application_metadata"].get(APPLICATION)),
            **{flag: (wanted, flag in flags) for flag, wanted in self._flags(plan).items()},
            **{option: (wanted, entry["options"].get(option)) for option, wanted in _options(plan).items()},
        }
        if (code := plan.erasure_code) and code.stripe_unit_bytes:
            facts["stripe_width"] = (code.k * code.stripe_unit_bytes, entry["stripe_width"])
        for setting, (wanted, found) in facts.items():
            if wanted != found:
                raise rejected(plan, f"Ceph reports {setting} {found}, not {wanted}")

    def _observe(self, plan: PoolPlan, entry: Json, profile: Json, placed: PgMap) -> ObservedPool:
        code = None
        if profile:
            code = ObservedErasureCode(
                k=int(profile["k"]),
                m=int(profile["m"]),
                plugin=profile["plugin"],
                technique=profile.get("technique"),
                stripe_unit_bytes=entry["stripe_width"] // int(profile["k"]),
                optimizations="ec_optimizations" in entry["flags_names"].split(","),
            )
        needed = code.k if code else 1
        hosts = {osd.id: osd.host or f"osd.{osd.id}" for osd in self.osds.values()}
        most, survives = host_spread(placed, hosts, entry["size"] - needed)
        racks = {osd.id: osd.rack for osd in self.osds.values() if osd.rack}
        in_racks = all(osd in racks for pg in placed for osd in pg)
        return ObservedPool(
            name=plan.name,
            size=entry["size"],
            erasure_coded=code,
            compression=plan.compression and ObservedCompression(**plan.compression.to_json()),
            failure_domain=plan.failure_domain,
            device_class=plan.device_class,
            pgs=entry["pg_num"],
            usable_ratio=round(needed / entry["size"], 4),
            most_on_one_host=most,
            survives_hosts=survives,
            survives_racks=host_spread(placed, racks, entry["size"] - needed)[1] if in_racks else None,
        )


def overwritten_pools(measurement: Measurement) -> frozenset[str]:
    """The erasure-coded pools that need overwrites."""
    loaded = {p.key.pool for p in measurement.points if KINDS[p.key.engine].coded_writes != "wholeObjects"}
    return frozenset(plan.name for plan in measurement.pools if plan.erasure_code and plan.name in loaded)


def _options(plan: PoolPlan) -> dict[str, str]:
    asked = plan.compression
    return {"compression_algorithm": asked.algorithm, "compression_mode": asked.mode} if asked else {}


def _allocation_bytes(osd: Osd) -> int:
    if osd.object_store == "filestore":
        # Only XFS has room for an object's attributes in its inode.
        return _FILESTORE_BLOCK_BYTES * (2 if osd.file_system in ("ext4", "btrfs") else 1)
    return int(osd.metadata.get("bluestore_min_alloc_size", _ASSUMED_ALLOCATION_BYTES))


async def drop_upmaps(ceph: Ceph, names: Names) -> None:
    """Puts the run's PGs back where CRUSH has them, since a pool can be evened out only from there."""
    dump = await ceph.mon("osd dump")
    ours = {pg for pool in dump["pools"] if names.includes(pool["pool_name"]) for pg in names_of(pool)}
    moved = ({"pgid": upmap["pgid"]} for upmap in dump["pg_upmap_items"] if upmap["pgid"] in ours)
    await ceph.mon_each("osd rm-pg-upmap-items", moved)


async def delete(ceph: Ceph, name: str) -> None:
    await ceph.mon("osd pool delete", pool=name, pool2=name, yes_i_really_really_mean_it=True)
