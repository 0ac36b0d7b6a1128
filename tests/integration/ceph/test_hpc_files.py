"""Random, shared and small-file loads on CephFS, held against what the OSDs and the metadata servers count."""

import asyncio
import contextlib
import os
import re
import signal
import threading
import time

import pytest

from cephbench.agent.engines.base import LoadSchedule
from cephbench.agent.engines.cephfs import engine
from cephbench.agent.engines.cephfs.files import MountedFiles
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.runtime.step import StepContext
from cephbench.analysis.measure.window import Window
from cephbench.conductor.runtime.waiting import Wait
from cephbench.librados.client import Credentials
from cephbench.protocol.names import Names
from tests.integration.ceph.test_layers import assert_sound, running
from tests.support.ceph import loopback_ceph, wait_until
from tests.support.ceph_run import MIB, R2, objects_in
from tests.support.layers import client_load, established, layer_point, needs_fuse, served_by

pytestmark = [needs_fuse, pytest.mark.thorough]
BLOCKS = {"fileSize": "1Mi", "blockSizes": ["4Ki"]}
CHECKED = {"verify": True, "concurrency": [2]}


def files(operation, spec=None, **changes):
    return layer_point("cephfs", operation, spec=spec, **CHECKED | changes)


def test_random_and_shared_loads_agree_with_the_osds(ceph, tmp_path):
    hard = {"profile": "iorHard"}
    points = [
        files("randMixed", BLOCKS, dataSet="8Mi"),
        files("randWrite", BLOCKS | {"sync": "fdatasync", "syncEvery": 4}, dataSet="8Mi"),
        files("randRead", BLOCKS | {"blockSizes": ["512"]}, dataSet="8Mi"),
        files("write", hard, dataSet="16Mi"),
        files("write", hard, dataSet="16Mi", clients=1),
        files("seqRead", hard, dataSet="16Mi"),
        files("randMixed", {"shared": True, "blockSizes": ["4Ki"]}, dataSet="8Mi"),
    ]
    with running(ceph, tmp_path, *points) as run:
        mixed, flushed, *_ = rows = run.succeed()
    for row in rows:
        assert_sound(row)
        assert (row.files, "Overwrote" in row.findings and row.operation != "write") == (None, False)
    assert [row.shared for row in rows] == [None] * 3 + ["file"] * 4
    assert mixed.read.ops_per_second / mixed.ops_per_second == pytest.approx(0.7, abs=0.1)
    assert flushed.sync_latency_microseconds.mean > 0


def test_all_clients_share_one_file_and_a_damaged_block_of_it_is_found(ceph, tmp_path):
    point = files("seqRead", {"shared": True}, dataSet="8Mi", repetitions=2)
    with running(ceph, tmp_path, point) as run:
        run.await_load(seconds_in=0)
        pool, content = Names(run.plan.run_id).pool(0), tmp_path / "content"
        found = [each for each in objects_in(ceph, pool) if each[0]]
        content.write_bytes(b"not what was written")
        for namespace, name in found:
            ceph.rados("-p", pool, "-N", namespace, "put", name, content, "--offset", MIB)
        run.outcome()
        (row,) = run.rows()
    assert (len(found), len({name.partition(".")[0] for _, name in found})) == (4, 1), "16Mi in objects of one inode"
    assert (row.valid, "VerifyMismatch" in row.findings) == (False, True)


@pytest.mark.parametrize("profile", ["mdtestEasy", "mdtestHard"])
def test_each_call_on_metadata_is_one_request_to_a_server(ceph, tmp_path, profile):
    spec, few = {"profile": profile}, {"dataSet": "8Mi", "warmup": "0s"}
    points = [files("create", spec), files("stat", spec, **few), files("unlink", spec, duration="3s")]
    points.append(files("readFile", spec, **few) if profile == "mdtestHard" else files("readdir", spec, clients=1))
    with running(ceph, tmp_path, *points, daemons=2) as run:
        for row in run.succeed():
            print(row.operation, row.ops_per_second, row.counter_ratio, row.evidence)
            assert (row.errors, row.bytes_per_second) == (0, None), row
            # A client may also look a folder up again, which is no fault.
            assert 0.98 <= row.counter_ratio < 1.1, row
            assert row.valid, row.evidence


def test_a_profile_asks_the_server_what_real_mdtest_asks():
    cases = [
        (files("create", {"profile": "mdtestEasy"}, dataSet="64Mi", verify=False), "lookup", 3),
        (files("create", dataSet="64Mi", verify=False), "lookup", 0),
        (files("readFile", {"profile": "mdtestHard"}, dataSet="512Ki", verify=False), "open", 1),
    ]
    with loopback_ceph() as ceph, served_by(ceph, *(point for point, *_ in cases), pools=[R2]) as plan:
        cluster, site = CephConnection(Credentials(ceph.conf, "admin")), asyncio.run(established(ceph, plan))

        def requests(kind):
            return ceph.ceph("tell", "mds.a", "perf", "dump")["mds_server"][f"req_{kind}_latency"]["avgcount"]

        for point, kind, for_each in cases:
            load = client_load(site, point)
            if point.key.read_share:
                engine.fill(cluster, load.data, StepContext())
            (data,) = asyncio.run(site.drivers["cephfs"].before_trial(point, [load.data], Wait(60, "ClusterLost")))
            with contextlib.closing(engine.prepare(cluster, load.replace(data=data))) as ready:
                ready.set_up(StepContext())
                before, at = requests(kind), time.monotonic()
                sample = ready.run(LoadSchedule(at, Window(at, 3), 0), StepContext())
                assert (requests(kind) - before) / sample.total_ops == pytest.approx(for_each, abs=0.3), point.key


def test_the_first_unlink_does_not_wait_for_the_journal():
    point = files("unlink", dataSet="1Mi", clients=1, verify=False)
    with loopback_ceph() as ceph, served_by(ceph, point, pools=[R2]) as plan:
        cluster, site = CephConnection(Credentials(ceph.conf, "admin")), asyncio.run(established(ceph, plan))
        load = client_load(site, point)
        ceph.ceph("tell", "mds.a", "config", "set", "mds_op_history_size", 10_000)
        (data,) = asyncio.run(site.drivers["cephfs"].before_trial(point, [load.data], Wait(60, "ClusterLost")))
        with contextlib.closing(engine.prepare(cluster, load.replace(data=data))) as ready:
            ready.set_up(StepContext())
            at = time.monotonic()
            sample = ready.run(LoadSchedule(at, Window(at, 1), 0), StepContext())
        requests = ceph.ceph("tell", "mds.a", "dump_historic_ops")["ops"]
    first = [each for each in requests if re.search(r"lookup #0x\w+/[01] ", each["description"])][-2:]
    assert (len(first), sample.total_ops > 2) == (2, True)
    assert not [event for each in first for event in each["type_data"]["events"] if "waiting" in event["event"]]


def test_too_few_files_give_no_figure_and_one_client_loads_every_server(ceph, tmp_path):
    def creates():
        dumps = (ceph.ceph("tell", f"mds.{name}", "perf", "dump") for name in "ab")
        return [dump["mds_server"]["req_create_latency"]["avgcount"] for dump in dumps]

    points = [files(operation, dataSet="32Ki", clients=1) for operation in ("create", "stat", "unlink")]
    with running(ceph, tmp_path, *points, daemons=2) as run:
        assert "deleted all its objects or files" in run.outcome().message
        *rows, _ = run.rows()
        wait_until(lambda: min(creates()) > 0, "both servers to have created files", 5)
    for row in rows:
        assert (row.valid, "OutOfFiles" in row.findings, "CounterMismatch" in row.findings) == (False, True, False), row


def test_a_mounts_cache_holds_no_more_objects_than_may_be_in_flight():
    point, written = files("seqRead", {"fileSize": "64Mi"}, dataSet="64Mi", clients=1, concurrency=[1]), []
    with loopback_ceph() as ceph, served_by(ceph, point, pools=[R2]) as plan:
        cluster = CephConnection(Credentials(ceph.conf, "admin"))
        data = client_load(asyncio.run(established(ceph, plan)), point).data.replace(most_in_flight=2)
        engine.fill(cluster, data, StepContext())
        own = MountedFiles(cluster, data, 1, MIB, StepContext())
        with contextlib.closing(own), own.opened(0, os.O_WRONLY) as file:
            writer = threading.Thread(target=lambda: written.extend(os.write(file, bytes(MIB)) for _ in range(64)))
            # The MDS lets a client write only once it has journalled that, which needs the OSDs.
            os.pwrite(file, bytes(MIB), 63 * MIB)
            os.fsync(file)
            osds = [daemon for name, daemon in ceph.daemons.items() if name.startswith("osd.")]
            for osd in osds:
                osd.send_signal(signal.SIGSTOP)
            writer.start()
            writer.join(3)
            cached = sum(written)
            for osd in osds:
                osd.send_signal(signal.SIGCONT)
            writer.join()
    assert 0 < cached <= 2 * data.piece_bytes
