"""Rules for codes wider than the cluster has hosts, on a real monitor with the CRUSH map of a large cluster."""

import asyncio
import json
import re
from collections import Counter

import pytest

from cephbench.conductor.ceph import crush_rules
from cephbench.conductor.ceph.commands import connect
from cephbench.conductor.runtime.waiting import Wait
from cephbench.librados.client import Credentials
from cephbench.protocol.measurement import ErasureCode, PoolPlan
from cephbench.protocol.names import Names
from tests.support.ceph import loopback_ceph, run

HOSTS, OSDS_PER_HOST = 8, 6


@pytest.fixture(scope="module")
def monitor():
    with loopback_ceph(osds=()) as cluster:
        crush_map = cluster.folder / "crushmap"
        layers = ("host", "straw2", OSDS_PER_HOST, "default", "straw2", 0)
        run("crushtool", "--build", "--num_osds", HOSTS * OSDS_PER_HOST, *layers, "-o", crush_map)
        cluster.ceph("osd", "setcrushmap", "-i", crush_map)
        yield cluster


@pytest.mark.parametrize(("k", "m", "per_host"), [(8, 2, 2), (16, 2, 3), (5, 2, 2)])
def test_every_chunk_is_placed_and_no_host_has_too_many(monitor, tmp_path, k, m, per_host):
    plan = PoolPlan(name="wide", size=k + m, erasure_code=ErasureCode(k=k, m=m, chunks_per_host=per_host))

    async def make_rule():
        ceph = await connect(Credentials(monitor.conf, "admin"), Wait(60, "ClusterNotReady"))
        await crush_rules.create(ceph, Names("wide"), k, plan, "default")
        return await crush_rules.read_back(ceph, Names("wide"), k, plan, "default")

    rule, _ = asyncio.run(make_rule())
    monitor.ceph("osd", "getcrushmap", "-o", tmp_path / "map")
    shown = run("crushtool", "-i", tmp_path / "map", "--test", "--show-mappings", "--rule", rule, "--num-rep", k + m)

    pgs = [json.loads(osds) for osds in re.findall(r"\[[\d,]+\]", shown)]
    assert len(pgs) == 1024
    for pg in pgs:
        assert len(set(pg) & set(range(HOSTS * OSDS_PER_HOST))) == k + m
        assert max(Counter(osd // OSDS_PER_HOST for osd in pg).values()) == per_host
