"""Nothing is lost in silence, nothing secret is repeated, and a fault is named."""

import contextlib
import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cephbench.api.refusal import Refusal
from tests.support.cbt import ONE_OF_EACH, imported, plan, points

SECRET = "hunter2"
CODED = {"replication": "erasure", "erasure_profile": "x"}


def maps_in(value):
    if isinstance(value, dict):
        yield value
        for inner in value.values():
            yield from maps_in(inner)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_an_unknown_key_is_noted_wherever_it_stands(name):
    for index, _ in enumerate(maps_in(ONE_OF_EACH[name])):
        written = copy.deepcopy(ONE_OF_EACH[name])
        list(maps_in(written))[index]["stray"] = SECRET
        converted = imported(written)
        assert any("stray" in note and "dropped" in note for note in converted.notes)
        assert SECRET not in repr(converted)


def test_a_misspelt_key_gets_its_spelling():
    notes = imported(plan(radosbench={"concurent_ops": 4})).notes
    assert any("dropped concurent_ops" in note and "Did you mean concurrent_ops?" in note for note in notes)


def test_each_guess_is_noted():
    notes = imported({"benchmarks": {"librbdfio": {"mode": "rw"}}}).notes
    guessed = {note.split(":")[0].rpartition(".")[2] for note in notes if "guessed" in note}
    assert guessed >= {"clients", "osds", "osds_per_node", "iterations", "use_existing", "replication", "time", "mode"}


def test_shell_credentials_hosts_and_devices_stay_behind():
    conf = f"""[global]
        key = {SECRET}
        rgw keystone admin password = {SECRET}
        debug ms = $({SECRET})
        [osd.0]
        bluestore block path = /dev/{SECRET}"""
    written = plan(
        {"ceph_cmd": SECRET, "user": SECRET, "osds": [f"{SECRET}@{SECRET}"], "conf_file": f"/{SECRET}/ceph.conf"},
        {"driver": "s3", "access_key": SECRET, "secret_key": SECRET, "urls": [SECRET]},
        hsbench={"client_endpoints": "e", "cmd_path": SECRET},
        librbdfio={"workloads": {"w": {"pre_workload_script": SECRET}}},
        cosbench={"obj_size": "1MB", "workers": 1, "runtime": 1, "auth": {"config": f"password={SECRET}"}},
    )
    converted = imported(written, {"ceph.conf": conf})
    assert SECRET not in repr(converted)
    for key in ("ceph_cmd", "secret_key", "pre_workload_script", "auth", "debug_ms", "bluestore_block_path"):
        assert any(key in note and "dropped" in note for note in converted.notes)


def test_numbers_and_flags_may_be_quoted():
    clean = plan(radosbench={"op_size": [4096], "time": 60, "write_only": False, "concurrent_ops": 4})
    typed = plan(radosbench={"op_size": ["4k"], "time": "1m", "write_only": "False", "concurrent_ops": "4"})
    assert imported(typed).manifests == imported(clean).manifests


@pytest.mark.parametrize(
    ("written", "field", "remedy"),
    [
        (["a"], "the plan", "map"),
        ({"kind": "CephBenchmark"}, "benchmarks", "not a CBT plan"),
        (plan(rawfio={}), "benchmarks", "rawfio"),
        (plan(radosbench={"time": f"$({SECRET})"}), "benchmarks.radosbench.time", "seconds"),
        (plan(radosbench={"op_size": []}), "benchmarks.radosbench.op_size", "empty"),
        (plan(radosbench={"concurrent_ops": True}), "benchmarks.radosbench.concurrent_ops", "whole number"),
        (plan(radosbench={"concurrent_ops": 5000}), "benchmarks.radosbench", "4096"),
        (plan(radosbench={"read_only": True, "write_only": True}), "benchmarks.radosbench.read_only", "remove one"),
        (plan(radosbench={key: list(range(1, 99)) for key in "abcd"}), "benchmarks.radosbench", "limit"),
        (plan(librbdfio={"vol_object_size": "4M"}), "benchmarks.librbdfio.vol_object_size", "22 means 4 MiB"),
        (plan(librbdfio={"op_size": "4KiB"}), "benchmarks.librbdfio.op_size", "powers of 1000"),
        (plan(librbdfio={"workloads": {"w": {"mode": "randwite"}}}), "benchmarks.librbdfio.workloads.w.mode", "mean"),
        (plan(radosbench={"pool_profile": "DEFAULT"}), "benchmarks.radosbench.pool_profile", "mean default?"),
        (plan(fio={"client_endpoints": "none"}), "benchmarks.fio.client_endpoints", "must name"),
        (plan({"osds": "store[1-4]"}, radosbench={}), "cluster.osds", "list each host"),
        (
            plan({"pool_profiles": {"default": CODED}, "erasure_profiles": {"y": {}}}, radosbench={}),
            "cluster.pool_profiles.default.erasure_profile",
            "cluster.erasure_profiles",
        ),
    ],
)
def test_a_fault_is_refused_with_its_key_and_mend(written, field, remedy):
    with pytest.raises(Refusal) as refused:
        imported(written)
    assert refused.value.field == field
    assert remedy in refused.value.problem
    assert SECRET not in str(refused.value)


def test_a_broken_ceph_conf_is_refused_by_line_and_not_quoted():
    with pytest.raises(Refusal, match=r"ceph\.conf, line 3") as refused:
        imported(plan(radosbench={}), {"ceph.conf": f"[global]\n\n{SECRET}"})
    assert SECRET not in str(refused.value)


_ODD = st.sampled_from([None, True, -1, 0, 1.5, 10**30, "", "\x1b[2J\n", "²", [], [[]], [None], {}, {1: 2}])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(ONE_OF_EACH)), st.data(), _ODD)
def test_any_value_anywhere_imports_or_is_refused(name, data, odd):
    written = copy.deepcopy(ONE_OF_EACH[name])
    place = data.draw(st.sampled_from(list(maps_in(written))))
    place[data.draw(st.sampled_from([*place, "vol_object_size", "workloads", "\x1b"]))] = odd
    with contextlib.suppress(Refusal):
        converted = imported(written)
        assert all(note.isprintable() for note in converted.notes)
        assert json.dumps(converted.manifests)
        assert points(converted)
