"""What decides whether, and where, an existing cluster is loaded."""

import asyncio
import errno
from types import SimpleNamespace

import pytest

from cephbench.api.units import GIB, MIB
from cephbench.conductor.ceph import own_folder
from cephbench.conductor.ceph.health import HealthWatch, troubles
from cephbench.conductor.ceph.osds import Osd
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait
from cephbench.conductor.setup import existing
from cephbench.conductor.setup.existing import Autoscaler, PgBudget
from cephbench.librados.binding import RadosError
from cephbench.protocol.data import FolderHome
from cephbench.protocol.measurement import ErasureCode, Limits, PoolPlan

POOL = PoolPlan(name="p", size=3)
# What a sound cluster of Rook's on Ceph 20 can show for months.
STANDING = ("AUTH_INSECURE_SERVICE_KEY_TYPE", "AUTH_EMERGENCY_CIPHERS_SET", "MON_DISK_LOW", "POOL_NO_REDUNDANCY")


def checks(*names, count=1):
    return {name: {"summary": {"message": "text", "count": count}, "muted": True} for name in names}


def status(*names, state="active+clean"):
    return {"health": {"checks": checks(*names)}, "pgmap": {"pgs_by_state": [{"state_name": state, "count": 4}]}}


def osd(number, kind="hdd", weight=1.0, release="20.2.4"):
    metadata = {"ceph_version": f"ceph version {release} (0) name"}
    return Osd(number, "host", "default", kind, weight, up=True, serving=True, state={}, metadata=metadata)


def test_only_trouble_with_data_or_daemons_keeps_a_run_from_starting():
    assert not troubles(status(*STANDING, "RECENT_CRASH", state="active+clean+scrubbing+deep"))
    assert troubles(status("OSD_HOST_DOWN", *STANDING)) == ["OSD_HOST_DOWN (text)"]
    assert troubles(status(state="active+remapped+backfilling")) == ["4 PGs active+remapped+backfilling"]


def test_a_lingering_check_stops_a_run_only_if_it_comes_or_spreads():
    watch = HealthWatch(checks("BLUESTORE_SLOW_OP_ALERT"))
    assert not watch.harms(checks("BLUESTORE_SLOW_OP_ALERT", *STANDING), 0)
    assert watch.harms(checks("BLUESTORE_SLOW_OP_ALERT", count=2), 1) == ["BLUESTORE_SLOW_OP_ALERT (text)"]
    assert watch.harms(checks("RECENT_CRASH"), 2) == ["RECENT_CRASH (text)"]


def test_a_moment_of_peering_does_not_stop_a_run():
    watch, peering = HealthWatch({}), checks("PG_AVAILABILITY")
    readings = [(peering, 0), ({}, 10), (peering, 20), (peering, 34), (peering, 35)]
    assert [bool(watch.harms(*reading)) for reading in readings] == [False, False, False, False, True]


def test_a_pool_gets_one_class_and_the_admin_says_which():
    osds = [osd(0, "nvme"), osd(1, "nvme"), osd(2, "hdd", 16)]
    assert existing.with_class(POOL, osds, Limits()).device_class == "hdd"
    assert existing.with_class(POOL, osds, Limits(device_classes=["nvme", "hdd"])).device_class == "nvme"
    with pytest.raises(RunFailed, match="deviceClasses"):
        existing.with_class(POOL.replace(device_class="nvme"), osds, Limits())


@pytest.mark.parametrize(
    ("roots", "ours", "stopped"),
    [
        ({"a": "default"}, "default~hdd", ["a"]),
        ({"a": "default~hdd"}, "default", ["a"]),
        ({"a": "default~hdd", "b": "default~ssd"}, "default~hdd", []),
        ({"a": "default~hdd", "b": "default"}, "default~ssd", []),
        ({"a": "default~ssd"}, "default~hdd", []),
    ],
)
def test_which_pools_the_autoscaler_would_newly_skip(roots, ours, stopped):
    osds = {"default": frozenset({0, 1}), "default~hdd": frozenset({0}), "default~ssd": frozenset({1})}
    assert Autoscaler(osds, roots, scaled=list(roots)).stopped_by(ours) == stopped


def test_placement_groups_leave_room_for_the_clusters_owner():
    def pgs(plan=POOL, osds=12, held=0, pools=1, autoscaled=False):
        return PgBudget(250, 100, 1024).pgs(plan, osds=osds, held=held, pools=pools, autoscaled=autoscaled)

    assert [pgs(), pgs(held=210, pools=2), pgs(autoscaled=True), pgs(osds=500)] == [256, 32, 64, 1024]
    assert pgs(POOL.replace(pgs=4096), osds=500) == 4096
    with pytest.raises(RunFailed, match="mon_max_pg_per_osd"):
        pgs(held=248)
    with pytest.raises(RunFailed, match="mon_target_pg_per_osd leaves room for 100 PGs, not 128"):
        pgs(POOL.replace(pgs=128), autoscaled=True)


def test_overwrites_stay_off_the_releases_that_they_corrupt():
    existing.check_overwrites(POOL, [osd(0, release=release) for release in ("18.2.3", "19.2.4", "19.2.10", "20.2.0")])
    for release in ("19.2.0", "19.2.3", "19.2.1-292.el9cp"):
        with pytest.raises(RunFailed, match=r"\(osd\.1\)"):
            existing.check_overwrites(POOL, [osd(0), osd(1, release=release)])


def test_max_bytes_is_shared_by_class_and_then_by_weight():
    osds = {0: osd(0, "nvme"), 1: osd(1, weight=10), 2: osd(2, weight=30)}
    room = existing.within_max_bytes({0: 2**40, 1: 2**40, 2: 5}, osds, Limits(max_bytes="8Gi"))
    assert room == pytest.approx({0: 4 * 2**30, 1: 2**30, 2: 5})


def answering(answers):
    async def mon(prefix, **_):
        return answers[prefix]

    return SimpleNamespace(mon=mon, credentials=SimpleNamespace(user="bench"))


def test_a_pool_stands_only_for_one_with_as_many_data_chunks():
    theirs = {"pool_name": "data", "type": 3, "size": 6, "erasure_code_profile": "wide"}
    dump = {"pools": [theirs], "erasure_code_profiles": {"wide": {"k": "2", "m": "4"}}}
    autoscaler = Autoscaler({"default": frozenset({0})}, {"data": "default"}, [])

    def check(k):
        plan = PoolPlan(name="p", size=6, erasure_code=ErasureCode(k=k, m=6 - k))
        existing.check_alike(plan, {0}, "data", dump, autoscaler)

    check(2)
    with pytest.raises(RunFailed, match="k: 2 and m: 4"):
        check(5)


@pytest.mark.parametrize(
    ("most_bytes", "most_objects", "mebibytes"), [(10 * GIB, 0, 3072), (0, 2024, 6), (10 * GIB, 2024, 6)]
)
def test_a_run_may_take_half_of_what_a_quota_leaves(most_bytes, most_objects, mebibytes):
    ceph = answering({"df": {"pools": [{"name": "data", "stats": {"stored": 8 * GIB, "objects": 1000}}]}})
    theirs = {"pool_name": "data", "quota_max_bytes": most_bytes, "quota_max_objects": most_objects}

    def check(size):
        asyncio.run(existing.check_quota(ceph, POOL, theirs, Limits().replace(max_bytes=size)))

    check(mebibytes * MIB)
    with pytest.raises(RunFailed, match=f"lower maxBytes to {mebibytes}Mi"):
        check((mebibytes + 1) * MIB)


def test_no_folder_is_made_with_a_key_that_the_clean_up_would_give_up_on():
    servers = {"mdsmap": {"info": {"a": {"gid": 1, "state": "up:active"}}}}
    ceph, made = answering({"fs ls": [{"name": "home", "data_pools": ["data"]}], "fs get": servers}), []

    async def tell_mds(*_, **__):
        raise RadosError("perf dump", errno.EACCES)

    async def make_folder(*folder):
        made.append(folder)
        return True

    ceph.tell_mds, ceph.make_folder = tell_mds, make_folder
    home = FolderHome(file_system="home", path="/run", pool="data", namespace="run")
    with pytest.raises(RunFailed, match="mds capability"):
        asyncio.run(own_folder.create(ceph, home, Wait(1, "ClusterLost")))
    assert not made
