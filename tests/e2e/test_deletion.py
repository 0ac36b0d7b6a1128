"""Deleting a benchmark at any moment leaves nothing; the `lab` fixture checks that after each test."""

import pytest

from tests.support.kubectl import eventually
from tests.support.lab import brief, stalled

# On loop devices and in a host folder, so that there is something to leave behind.
ON_FILES = {"osds": {"file": {"size": "5Gi"}}}
LONG = [brief(duration="5m")]


def pods_of(lab, running):
    return [pod["metadata"]["name"] for pod in lab.kubectl.items("-n", running["status"]["runNamespace"], "pods")]


def test_deleted_while_suspended_queued_or_preparing_media(lab):
    lab.start("suspended", suspend=True)
    lab.until_phase("suspended", "Suspended")
    lab.start("early", cluster=ON_FILES)
    lab.start("queued")
    # This first, since it passes within seconds.
    lab.until("early", lambda status: "media" in status.get("progress", {}).get("waitingFor", ""), "the media")
    lab.until_phase("queued", "Queued")
    lab.kubectl("delete", "cb", "suspended", "queued", "early", "--wait=false")


@pytest.mark.thorough
def test_deleted_while_the_osds_start(lab):
    lab.start("starting", cluster=ON_FILES)
    running = lab.until_phase("starting", "Provisioning")
    eventually(lambda: any("osd" in name for name in pods_of(lab, running)), "an OSD's pod", lab.patience)


def test_deleted_while_running_and_with_rook_down(lab):
    lab.start("running", workloads=LONG)
    lab.until_phase("running", "Running")
    if lab.provisioner == "rook":
        lab.undo.callback(lab.scale, "rook-ceph-operator", 1)
        lab.scale("rook-ceph-operator", 0)
    lab.kubectl("delete", "cb", "running", "--wait=false")
    awaited = "Rook to let go" if lab.provisioner == "rook" else "to go"
    lab.until("running", lambda status: awaited in status["progress"].get("waitingFor", ""), "a visible reason")


@pytest.mark.thorough
def test_deleted_while_tearing_down(lab):
    lab.start("ending", cluster=ON_FILES)
    lab.until_phase("ending", "TearingDown")


@pytest.mark.thorough
def test_a_deleted_run_namespace_fails_the_run_and_its_media_are_still_released(lab):
    lab.start("uprooted", cluster=ON_FILES, workloads=LONG)
    namespace = lab.until_phase("uprooted", "Running")["status"]["runNamespace"]
    lab.kubectl("delete", "namespace", namespace, "--wait=false")
    assert stalled(lab.finished("uprooted"))[0] == "RunNamespaceLost"
