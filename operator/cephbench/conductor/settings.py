"""Every cluster-wide change that the conductor makes. Only for a cluster that was built for the run."""

from cephbench.conductor.ceph import Ceph
from cephbench.conductor.options import canonical
from cephbench.conductor.tasks import each
from cephbench.conductor.waiting import Wait
from cephbench.protocol.measurement import ExpectedCluster

_SCRUB_FLAGS = ("noscrub", "nodeep-scrub")
_BALANCER = "mgr/balancer/active"

# None of these is on the path of a client's I/O. They let pools come and go quickly between trials.
_HOUSEKEEPING = {
    "mon": {
        "paxos_propose_interval": "0.05",
        "paxos_min_wait": "0.01",
        "mon_allow_pool_delete": "true",
        "mon_allow_pool_size_one": "true",
    },
    "global": {"mon_max_pg_per_osd": "1000", "osd_pool_default_pg_autoscale_mode": "off"},
    "osd": {
        **{f"osd_delete_sleep_{medium}": "0" for medium in ("hdd", "ssd", "hybrid")},
        # mClock charges this for each object, and by default lets an idle disk remove 135 a second.
        "osd_pg_delete_cost": "1",
    },
}


async def apply(ceph: Ceph, cluster: ExpectedCluster, wait: Wait) -> None:
    users = {canonical(name) for options in cluster.config.values() for name in options}
    balancing = str(cluster.balancer == "Always").lower()
    config = [
        (who, name, value)
        for who, options in _HOUSEKEEPING.items()
        for name, value in options.items()
        if name not in users
    ]
    config += [("mgr", _BALANCER, balancing), ("mgr", "mgr/balancer/mode", "upmap")]
    flags = () if cluster.scrub else _SCRUB_FLAGS
    what = "the scrub and balancer settings to take hold"

    async def missing() -> str | None:
        # Forced, since the monitors learn a module's options only from a running manager.
        await each(ceph.mon("config set", who=w, name=n, value=v, force=True) for w, n, v in config)
        upmap = ceph.mon("osd set-require-min-compat-client", version="luminous", yes_i_really_mean_it=True)
        await each([upmap, *(ceph.mon("osd set", key=flag) for flag in flags)])
        dump, stored = await each([ceph.mon("osd dump"), ceph.mon("config dump")])
        scrub_flags = set(_SCRUB_FLAGS) & set(dump["flags"].split(","))
        balancer = {entry["value"].lower() for entry in stored if entry["name"] == _BALANCER}
        return None if scrub_flags == set(flags) and balancer == {balancing} else what

    await wait.until(what, missing)
