"""The installed Ceph judges options by the same script that a Job runs in any image."""

import pytest

from cephbench.cli.local.machine import refused_here
from cephbench.librados.binding import RadosError
from cephbench.librados.client import Client, Credentials
from cephbench.plan.options.schema import schemas
from cephbench.plan.options.values import value_problem
from tests.support.ceph import run


def test_ceph_and_its_rocksdb_name_each_option_that_they_would_not_take():
    asked = {
        "osd osd_of_tomorrow 1": "option not found",
        "osd osd_op_queue wqp": "not one of the permitted values",
        "mon mon_rocksdb_options write_bufer_size=1": "write_bufer_size",
        "osd bluestore_rocksdb_options compression=kLZ5Compression": "says: ",
        "osd bluestore_rocksdb_options_annex compression=kNoCompression,write_buffer_size=64M": None,
        "global ms_client_mode secure crc": None,
        "global debug_ms 20/20": None,
    }
    refused = {refusal.field: refusal.problem for refusal in refused_here("\n".join(asked))}
    wanted = {"spec.cluster.config." + ".".join(line.split()[:2]): said for line, said in asked.items() if said}
    assert refused.keys() == wanted.keys()
    assert all(said in refused[field] for field, said in wanted.items()), refused


@pytest.mark.thorough
def test_every_value_that_the_schema_passes_is_one_that_ceph_takes(tmp_path):
    version = run("ceph-conf", "--version").split()[2]
    if version not in schemas():
        pytest.skip(f"there is no schema of Ceph {version}")
    (tmp_path / "ceph.conf").touch()
    passed, refused = 0, []
    with Client(Credentials(tmp_path / "ceph.conf", "admin")) as client:
        for name, option in schemas()[version].options.items():
            if not name.startswith(("osd_", "bluestore_", "mds_", "rbd_", "rgw_")) or option.type in ("str", "uuid"):
                continue
            for value in ("0", "1", "-1", "0.5", "true", "yes", "4Ki", "5m", "4096", "1000000"):
                if not value_problem(name, value, option):
                    passed += 1
                    try:
                        client.set_option(name, value)
                    except RadosError:
                        refused.append((name, value))
    assert passed > 3000
    assert refused == []
