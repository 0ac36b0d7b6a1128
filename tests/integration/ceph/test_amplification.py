"""Write amplification, from the kernel's counters of real block devices."""

import contextlib

import pytest

from cephbench.protocol.names import meter_id
from tests.support.ceph import THREE_HOSTS, Osd, ceph_release, loopback_ceph
from tests.support.ceph_devices import loop_device, needs_loop_devices, xfs_on
from tests.support.ceph_run import EC21, KIB, MIB, R2, conduct, expected, measurement, point


def make_osd(stack, folder, host, store, separate_journal):
    """The OSD and the devices under it."""
    data = stack.enter_context(loop_device(folder / f"{host}.data"))
    if store == "bluestore":
        return Osd(host, block=data), [data]
    mounted = stack.enter_context(xfs_on(data, folder / host))
    if not separate_journal:
        return Osd(host, filestore=mounted), [data]
    journal = stack.enter_context(loop_device(folder / f"{host}.journal", 256 * MIB))
    return Osd(host, filestore=mounted, journal=journal), [data, journal]


@needs_loop_devices
@pytest.mark.parametrize(
    ("store", "separate_journal", "writes_per_copy"),
    [("bluestore", False, 1), ("filestore", False, 2), pytest.param("filestore", True, 2, marks=pytest.mark.thorough)],
)
def test_large_writes_cost_what_the_store_and_the_pool_imply(tmp_path, store, separate_journal, writes_per_copy):
    if store == "filestore" and ceph_release() > 17:
        pytest.skip("the installed Ceph has no FileStore")
    with contextlib.ExitStack() as stack:
        made = [make_osd(stack, tmp_path, osd.host, store, separate_journal) for osd in THREE_HOSTS]
        ceph = stack.enter_context(loopback_ceph([osd for osd, _ in made]))
        hosts = [
            host.replace(metered_devices=[device.name for device in devices], meters=[meter_id(host.node)])
            for host, (_, devices) in zip(expected().hosts, made, strict=True)
        ]
        plan = measurement(
            point("write", 4 * MIB, pool="r2"),
            point("write", 4 * MIB, pool="ec21"),
            point("seqRead", 64 * KIB, pool="ec21", data_set_bytes=MIB, verify=True),
            pools=[R2, EC21],
            cluster=expected(hosts=hosts, object_store=store, separate_metadata=separate_journal),
        )
        run = stack.enter_context(conduct(tmp_path, ceph.conf, plan, clean_up=False))
        replicated, coded, read = run.succeed()

    print(f"{store}: {replicated.write_amplification} at 2x, {coded.write_amplification} on EC 2+1")
    assert run.await_ready().object_store == store
    assert replicated.write_amplification == pytest.approx(2 * writes_per_copy, rel=0.1)
    assert coded.write_amplification == pytest.approx(1.5 * writes_per_copy, rel=0.1)
    assert (read.valid, read.write_amplification) == (True, None)
    assert ("CacheNotDropped" in read.findings) == (store == "filestore")
    for trial in run.trials():
        if writes := trial.device_writes:
            assert len(writes.device_bytes_series) == len(trial.work.moved) == 2
            assert 0 < sum(writes.device_bytes_series) <= writes.device_bytes
