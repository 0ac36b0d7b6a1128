"""S3 as services use it, held against what the gateway and the OSDs count."""

import contextlib
import json
import re
import socket
import uuid
from collections import Counter

import pytest

from cephbench.agent.engines.s3.http import Connection
from cephbench.protocol.measurement import Limits
from cephbench.protocol.names import Names
from cephbench.protocol.s3 import Keys
from tests.support.ceph import run as command
from tests.support.ceph import wait_until
from tests.support.ceph_run import KIB, MIB, R2, conduct, measurement, objects_in
from tests.support.layers import layer_point, served_by

WARP = {"get": 45, "stat": 30, "put": 15, "delete": 10}


def point(name, operation, clients=2, workload=None, **spec):
    return layer_point("s3", operation, clients=clients, spec=spec, name=name, verify=True, **(workload or {}))


@contextlib.contextmanager
def running(ceph, folder, *points, **changes):
    with served_by(ceph, *points, pools=[R2], **changes) as plan, conduct(folder, ceph.conf, plan) as run:
        try:
            yield run
        finally:
            print(run.log())


@pytest.fixture
def usage_log(monkeypatch):
    monkeypatch.setenv("CEPH_ARGS", "--rgw-enable-usage-log=true --rgw-usage-log-tick-interval=1")


def usage(ceph, run, complete):
    """The gateway's own totals for each kind of request, once it has written out so much that they are `complete`."""
    root = f"{Names(run.plan.run_id).gateway_pool()}:root"
    zone = [f"--rgw-{kind}-root-pool={root}" for kind in ("realm", "period", "zonegroup", "zone")]
    found = {}

    def is_written():
        shown = command(
            "radosgw-admin", "-c", ceph.conf, "--rgw-zonegroup=bench", "--rgw-zone=bench", *zone, "usage", "show"
        )
        found.update({each["category"]: each for user in json.loads(shown)["summary"] for each in user["categories"]})
        return complete({name: each["successful_ops"] for name, each in found.items()})

    wait_until(is_written, "the gateway's usage log", 30)
    return found


def assert_sound(row, *, counted=True):
    assert (row.valid, row.errors) == (True, 0), (row.workload, row.evidence)
    assert row.counter_ratio == (pytest.approx(1, abs=0.02) if counted else None), row


@pytest.mark.thorough
def test_each_share_of_a_mix_is_within_2_percent_by_the_gateways_counters(ceph, tmp_path, usage_log):
    size, objects = 128 * KIB, 64
    # A fixed count of requests, however fast the machine is: the deck's last round is then a small part.
    paced = {"dataSet": size * objects, "duration": "20s", "offeredOpsPerSecond": [100], "concurrency": [8]}
    with running(ceph, tmp_path, point("mix", "mixed", 1, paced, objectSizes=[size])) as run:
        (row,), (trial,) = run.succeed(), run.trials()
        kinds = ("get_obj", "stat_obj", "put_obj", "delete_obj")
        seen = usage(ceph, run, lambda ops: sum(ops.get(kind, 0) for kind in kinds) >= trial.client_ops + objects)
        assert len(objects_in(ceph, Names(run.plan.run_id).pool(0))) == objects, "what was deleted is back"

    # Some releases count a HEAD as a get that sent no data.
    gets = seen["get_obj"]["bytes_sent"] // size
    counts = {
        "get": gets,
        "stat": sum(seen[kind]["ops"] for kind in kinds[:2] if kind in seen) - gets,
        "put": seen["put_obj"]["ops"] - objects,
        "delete": seen["delete_obj"]["ops"],
    }
    print(counts, row.by_operation)
    assert {name: 100 * count / sum(counts.values()) for name, count in counts.items()} == pytest.approx(WARP, rel=0.02)
    assert_sound(row)
    assert {name: part.percent for name, part in row.by_operation.items()} == pytest.approx(WARP, abs=1)
    assert sum(part.ops_per_second for part in row.by_operation.values()) == pytest.approx(row.ops_per_second, abs=0.01)
    assert row.bytes_per_second == pytest.approx(0.6 * size * row.ops_per_second, rel=0.02)
    assert row.read.ops_per_second == row.by_operation["get"].ops_per_second
    assert row.by_operation["stat"].bytes_per_second == 0


@pytest.mark.thorough
def test_stat_list_delete_ranges_and_mixed_sizes_agree_with_ceph(ceph, tmp_path, usage_log):
    small, sizes = {"dataSet": "8Mi", "duration": "2s"}, {"4Ki": 75, "512Ki": 25}
    points = [
        point("stat", "stat", 2, small, objectSizes=["256Ki"]),
        point("list", "list", 2, {"dataSet": "400Ki"}, keysPerListing=[20], buckets=[3]),
        point("delete", "delete", 1, {"dataSet": "1Mi", "repetitions": 2, "offeredOpsPerSecond": [50]}),
        point("ranges", "get", 2, small | {"dataSet": "24Mi"}, objectSizes=["6Mi"], rangeSizes=["256Ki"]),
        point("puts", "put", 2, small, objectSizeMix=sizes),
        point("gets", "get", 2, small, objectSizeMix=sizes),
        point(
            "all",
            "mixed",
            2,
            small,
            objectSizeMix=sizes,
            mix={"get": 50, "put": 20, "delete": 20, "list": 10},
            keysPerListing=[5],
        ),
    ]
    with running(ceph, tmp_path, *points) as run:
        stat, listing, delete, ranges, puts, gets, mixed = run.succeed()
        listed = next(trial.client_ops for trial in run.trials() if trial.key.operation == "list")
        usage(ceph, run, lambda ops: ops.get("list_bucket", 0) >= listed)
    for row in (stat, delete, ranges, puts, gets, mixed):
        assert_sound(row)
    assert_sound(listing, counted=False)
    assert "CacheNotDropped" in stat.findings
    assert [row.bytes_per_second for row in (stat, listing, delete)] == [None] * 3
    assert (delete.trials, delete.ops_per_second) == (2, pytest.approx(50, rel=0.2))
    assert ranges.bytes_per_second == pytest.approx(256 * KIB * ranges.ops_per_second, rel=0.001)
    for row in (puts, gets):
        assert row.bytes_per_second == pytest.approx(131 * KIB * row.ops_per_second, rel=0.15)


@pytest.mark.thorough
def test_deletes_that_run_out_are_measured_until_then(ceph, tmp_path):
    paced = {"dataSet": 100 * 4 * KIB, "warmup": "0s", "duration": "6s", "offeredOpsPerSecond": [40]}
    with running(ceph, tmp_path, point("delete", "delete", 1, paced)) as run:
        (row,) = run.succeed()
        assert objects_in(ceph, Names(run.plan.run_id).pool(0)) == []
    assert_sound(row)
    assert (row.window_seconds, "ShortWindow" in row.findings, "LoadMissed" in row.findings) == (2, True, False)


@pytest.mark.thorough
def test_a_mix_of_multipart_uploads_leaves_no_garbage(ceph, tmp_path, usage_log):
    few = {"dataSet": "66Mi", "concurrency": [2], "duration": "4s"}
    mix = {"get": 50, "put": 25, "delete": 25}
    with running(ceph, tmp_path, point("parts", "mixed", 1, few, objectSizes=["11Mi"], partSize="5Mi", mix=mix)) as run:
        (row,) = run.succeed()
        names = [name for _, name in objects_in(ceph, Names(run.plan.run_id).pool(0))]
        # Each upload has three parts, and the data was written once before the trial.
        usage(ceph, run, lambda ops: ops.get("put_obj") == 3 * ops.get("complete_multipart", 0) > 3 * 6)
    assert_sound(row)
    kinds = Counter(found[0] if (found := re.search("multipart|shadow", name)) else "head" for name in names)
    assert kinds == {"head": 6, "multipart": 6 * 3, "shadow": 6 * 2}


@pytest.mark.thorough
def test_multipart_uploads_that_use_up_their_data_go_on_and_leave_no_garbage(ceph, tmp_path):
    few = {"dataSet": "12Mi", "concurrency": [1], "duration": "5s"}
    with running(ceph, tmp_path, point("parts", "put", 1, few, objectSizes=["6Mi"], partSize="5Mi")) as run:
        (row,) = run.succeed()
        assert len(objects_in(ceph, Names(run.plan.run_id).pool(0))) == 2 * 4, "a head, two parts and a stripe each"
    assert_sound(row)
    assert "Overwrote" in row.findings


@pytest.mark.thorough
@pytest.mark.parametrize(("gateways", "tls"), [(1, False), (2, True)])
def test_several_processes_deal_their_connections_over_the_gateways(ceph, tmp_path, monkeypatch, gateways, tls):
    monkeypatch.setenv("CEPH_ARGS", "--debug-rgw=1 --log-to-stderr=true")
    earlier = set(ceph.folder.glob("rgw-*/output"))
    load = point("some", "mixed", 1, {"dataSet": "16Mi"}, objectSizes=["256Ki"], gateways=[gateways], tls=tls)
    with running(ceph, tmp_path, load.replace(processes=2), daemons=2) as run:
        (row,), (trial,) = run.succeed(), run.trials()
    logs = [path.read_text(errors="replace") for path in set(ceph.folder.glob("rgw-*/output")) - earlier]
    assert_sound(row)
    assert trial.client_processes == 2
    assert sum('"HEAD /cephbench-' in log for log in logs) == gateways


@contextlib.contextmanager
def their_gateway(ceph):
    """A gateway with pools of its own, and a connection to it."""
    theirs = Names(uuid.uuid4().hex[:8])
    pools = (theirs.gateway_pool(), theirs.pool(0))
    try:
        for pool in pools:
            ceph.ceph("osd", "pool", "create", pool, 8)
            ceph.ceph("osd", "pool", "set", pool, "pg_autoscale_mode", "off")
            ceph.ceph("osd", "pool", "application", "enable", pool, "rgw")
        with ceph.gateway(theirs.run_id, 1) as endpoint:
            connection = Connection(endpoint, Keys.beside(ceph.conf))

            def answers():
                with contextlib.suppress(OSError):
                    return connection.call("GET", "/")

            wait_until(answers, "the gateway", 90)
            with contextlib.closing(connection):
                yield endpoint, theirs.pool(0), connection
    finally:
        for pool in pools:
            ceph.ceph("osd", "pool", "rm", pool, pool, "--yes-i-really-really-mean-it")


def notes(ceph, plan):
    return [key for key in ceph.ceph("config-key", "ls") if plan.run_id in key]


@pytest.mark.thorough
def test_a_gateway_that_was_never_reached_does_not_hold_up_the_clean_up(ceph, tmp_path):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        changes = {"s3_endpoint": f"http://127.0.0.1:{silent.getsockname()[1]}", "gateway_authorities": ""}
        with conduct(tmp_path, ceph.conf, measurement(point("put", "put"), cluster=None, **changes)) as run:
            run.await_line("to accept the run's keys (there is no answer)")
            run.stop()
            assert run.clean_up() == 0, run.log()
            assert not [name for name in ceph.ceph("osd", "pool", "ls") if run.plan.run_id in name]


@pytest.mark.thorough
def test_an_existing_gateway_is_left_as_it_was_found_even_by_a_run_that_is_killed(ceph, tmp_path):
    mix = point("mix", "mixed", 2, {"dataSet": "5Mi", "repetitions": 20}, objectSizes=["8Ki"], buckets=1)
    with their_gateway(ceph) as (endpoint, data_pool, gateway):
        changes = {"s3_endpoint": endpoint, "gateway_authorities": "", "class_pools": {"r2": data_pool}}
        plan = measurement(mix, cluster=None, limits=Limits(max_in_flight=8, max_bytes=256 * MIB), **changes)
        alike = f"{Names(plan.run_id).bucket_prefix()}backups"
        gateway.call("PUT", f"/{alike}")
        gateway.call("PUT", f"/{alike}/kept", b"theirs")

        def state():
            buckets = re.findall(rb"<Name>([^<]+)", gateway.call("GET", "/"))
            return buckets, objects_in(ceph, data_pool), ceph.ceph("osd", "pool", "ls"), notes(ceph, plan)

        before = state()
        with conduct(tmp_path, ceph.conf, plan) as run:
            run.await_load(trials=2)
            run.stop()
            buckets, objects, pools, _ = state()
            assert (len(buckets), len(objects) > 1000, len(pools)) == (2, True, len(before[2]) + 1)
            assert_sound(run.rows()[0], counted=False)
            assert (run.clean_up(), run.clean_up()) == (0, 0), run.log()
        assert state() == before
        assert gateway.call("GET", f"/{alike}/kept") == b"theirs"
