"""FileStore's file systems, made and wiped by the node program on loop devices."""

import os
import uuid

import pytest

from cephbench.api.units import GIB
from cephbench.node.actions import carry_out
from cephbench.node.media import file_systems
from cephbench.protocol.node.media import Format, MediumPart
from tests.support.disks import HALVES, OSD_UUID, order, run

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="making loop devices needs root")
KINDS = ["xfs", "ext4", "btrfs"]


@pytest.mark.parametrize("partitions", [(), HALVES])
@pytest.mark.parametrize("kind", KINDS)
def test_our_own_is_made_and_wiped(disks, kind, partitions, tmp_path, monkeypatch):
    monkeypatch.setattr("cephbench.node.actions.LINKS_DIR", tmp_path)
    disk = disks()
    (medium,) = carry_out(order("prepare", media=[disk.claim(partitions)])).media
    assert medium.counted
    links = {"data": MediumPart(medium=medium.name, partition=2 if partitions else None)}
    formats = {"data": Format(file_system=kind, uuid=OSD_UUID)}
    assert carry_out(order("link", media=[medium], links=links, formats=formats)).problems == []
    assert run("blkid", "--probe", "--match-tag", "TYPE", "--output", "value", tmp_path / "data") == kind

    assert carry_out(order("release", media=[medium])).wiped
    assert disk.inspect().refusal is None


@pytest.mark.parametrize("kind", KINDS)
def test_another_of_the_same_kind_is_neither_formatted_nor_wiped(disks, kind, tmp_path, monkeypatch):
    monkeypatch.setattr("cephbench.node.actions.LINKS_DIR", tmp_path)
    disk = disks(GIB)
    medium = disk.claim()
    file_systems.make(disk.path, Format(file_system=kind, uuid=str(uuid.uuid4())))
    before = disk.fingerprint()
    fields = {
        "links": {"data": MediumPart(medium=medium.name)},
        "formats": {"data": Format(file_system=kind, uuid=OSD_UUID)},
    }
    for action in ("link", "release"):
        assert f"a filesystem ({kind}), which" in carry_out(order(action, media=[medium], **fields)).problems[0]
    assert disk.fingerprint() == before
