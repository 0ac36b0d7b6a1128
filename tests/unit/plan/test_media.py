"""LVM, brd and FileStore's file systems, as they are planned."""

import pytest

from cephbench.api.refusal import Refusal
from cephbench.api.units import GIB
from cephbench.plan.media.file_systems import mount_options
from tests.support.specs import ROOK, merged, nodes, osds, planned

OPEN = {"privileged": True, "maxMemory": "1Ti"}
LVM, BRD = osds(layout="LVM", perDevice=2), osds(memory={"driver": "brd"})


def filestore(**fields):
    return {"cluster": {"objectStore": "filestore", "filestore": fields}}


def refusal(fields, **how):
    with pytest.raises(Refusal) as refused:
        planned(fields, **{"policy": OPEN} | how)
    return refused.value


def test_volumes_and_partitions_give_osds_the_same_bytes():
    on_lvm, cut = (planned(osds(layout=layout, perDevice=4), policy=OPEN).layout for layout in ("LVM", "Partitions"))
    assert on_lvm.osds == cut.osds
    assert on_lvm.media == [medium.replace(lvm=True) for medium in cut.media]


@pytest.mark.parametrize(
    ("fields", "field", "name"),
    [
        (LVM, "spec.cluster.osds.layout", "dm_mod"),
        (BRD, "spec.cluster.osds.memory.driver", "brd"),
    ],
)
def test_each_needs_privilege_its_module_and_direct(fields, field, name):
    plan = planned(fields, policy=OPEN, rook=ROOK)
    assert plan.provisioner == "direct"
    assert [(need.field, need.name) for need in plan.needs_on("n2")][:1] == [(field, name)]
    assert refusal(merged(fields, {"cluster": {"provisioner": "rook"}}), rook=ROOK).field == field
    assert refusal(fields, policy={}).reason == "NotAllowed"


def test_nodes_that_share_a_kernel_cannot_each_have_brd():
    assert "n0, n1, n2 are one machine" in refusal(BRD, on=nodes(host="one")).problem


def test_brd_counts_as_ram():
    fields = osds(perNode=30, memory={"driver": "brd", "size": "2Gi"})
    fields["cluster"]["config"] = {"osd": {"osd_memory_target": "4Gi"}}
    assert "60Gi of RAM disks + 120Gi of OSDs" in refusal(fields, on=nodes(memory=94 * GIB)).problem


def test_no_device_is_metered_unless_the_kernel_counts_them_all():
    plan = planned(LVM, policy=OPEN)
    media = [medium.replace(kernel_name="loop9", logical_volumes=["dm-0", "dm-1"]) for medium in plan.layout.media]

    def metered(media):
        hosts = plan.replace(layout=plan.layout.replace(media=media)).measurement(1).cluster.hosts
        return [host.metered_devices for host in hosts]

    assert metered(media) == [["dm-0", "dm-1"]] * 3
    assert metered([media[0].replace(counted=False), *media[1:]]) == [[]] * 3


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({}, "noatime,inode64"),
        ({"mountOptions": "noatime,logbsize=256k"}, "noatime,logbsize=256k"),
        ({"fileSystem": "ext4", "mountOptions": "data=writeback"}, "data=writeback,noinit_itable"),
        ({"fileSystem": "btrfs", "mountOptions": "commit=5,nodatacow"}, "commit=5,nodatacow"),
    ],
)
def test_mount_options_that_suit(fields, options):
    plan = planned(filestore(**fields), policy=OPEN)
    assert mount_options(plan.spec.cluster) == options
    assert plan.measurement(1).cluster.file_system == plan.needs[0].name == fields.get("fileSystem", "xfs")


@pytest.mark.parametrize(
    ("file_system", "option"),
    [
        ("ext4", "errors=panic"),
        ("ext4", "journal_dev=2049"),
        ("ext4", "inode64"),
        ("btrfs", "fatal_errors=panic"),
        ("btrfs", "device=sda"),
        ("xfs", "logdev=sda"),
        ("xfs", "helper=x"),
        ("xfs", "bind"),
        ("xfs", "--bind"),
    ],
)
def test_mount_options_that_reach_past_the_medium_or_do_not_suit(file_system, option):
    refused = refusal(filestore(fileSystem=file_system, mountOptions=f"noatime,{option}"))
    assert (refused.field, refused.problem.split()[0]) == ("spec.cluster.filestore.mountOptions", option)
