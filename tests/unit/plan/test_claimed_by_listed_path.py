"""Another CephCluster may name a logical volume by a path that only the node's list has."""

from cephbench.plan.facts import DiskSelection
from cephbench.plan.media.other_clusters import refuse_claimed
from cephbench.protocol.node.media import Device
from tests.support.specs import nodes


def test_a_logical_volume_is_known_by_the_path_that_its_node_lists():
    node = nodes(1)[0].replace(disk_selections=[DiskSelection(cluster="rook-ceph/main", names=["/dev/vg/spare"])])
    volume = Device(entry="/dev/vg/spare", paths=["/dev/dm-3", "/dev/mapper/vg-spare"], kernel_name="dm-3")
    (found,) = refuse_claimed(node, [volume])
    assert "rook-ceph/main would take dm-3" in found.refusal
