"""The options that a real cluster runs with, by its own account."""

import json

import pytest

from cephbench.conductor.setup.cluster_settings import _HOUSEKEEPING
from cephbench.objects.ceph_conf import daemon_defaults
from tests.support.cli import started
from tests.support.specs import benchmark, planned, workload

ANNEX = "bluestore_rocksdb_options_annex"


def test_no_option_of_the_conductors_is_overridden_by_ceph_conf():
    assert not {name for _, name in _HOUSEKEEPING} & daemon_defaults(planned())["global"].keys()


@pytest.mark.thorough
def test_ours_and_the_users_all_take_effect(tmp_path):
    asked = {ANNEX: "max_background_jobs=3", "bluestore_min_alloc_size": "8Ki", "osd_max_backfills": 4}
    fields = {
        "cluster": {"osds": {"nodes": 1}, "config": {"osd": asked}},
        "workloads": [workload(rados={"objectSizes": ["4Ki"]}, warmup="0s", duration="1s", repetitions=1)],
    }
    (tmp_path / "manifest.json").write_text(json.dumps(benchmark("options", **fields)))
    words = ("-f", tmp_path / "manifest.json", "-o", "json")
    with started("run", "--local", *words) as process:
        out, err = process.communicate(timeout=300)
    assert process.returncode == 0, out + err
    running = json.loads(out)["status"]["provenance"]["options"]

    theirs = {ANNEX: "max_total_wal_size=33554432,max_background_jobs=3", "bluestore_min_alloc_size": "8192"}
    ours = daemon_defaults(planned(fields))["global"]
    # Ceph 16 has no such lock.
    assert ours.pop("osd_mclock_override_recovery_settings") == "true"
    assert (ours | theirs | {"osd_max_backfills": "4"}).items() <= running["osd"].items()
    for (section, name), value in _HOUSEKEEPING.items():
        assert running[section][name] == value
