"""An image whose options cephbench does not know is asked before anything is built. The test plays the kubelet."""

import pytest

from cephbench.provisioners.option_check import REFUSED
from tests.integration.kubernetes.test_losses import Pods, failure
from tests.support.kubectl import eventually
from tests.support.specs import benchmark

pytestmark = [pytest.mark.usefixtures("operator"), pytest.mark.thorough]


def asked(kubectl, name):
    kubectl.apply(benchmark(name, cluster={"image": "squid", "config": {"osd": {"bluestore_write_v2": True}}}))
    pods = Pods(kubectl, name)
    pod = pods.of("options")
    (container,) = pod["spec"]["containers"]
    assert container["image"].endswith(":v19.2.6")
    assert {"name": "OPTIONS", "value": "osd bluestore_write_v2 true"} in container["env"]
    assert len(kubectl.items("-n", pods.namespace, "pods")) == 1
    return pods, pod


def test_the_images_refusal_ends_the_run_in_its_own_words(kubectl):
    pods, pod = asked(kubectl, "lacks-it")
    said = "spec.cluster.config.osd.bluestore_write_v2: Ceph 19.2.6 says: option not found"
    pods.end(pod, REFUSED, f"{said}\n")
    reason, message = failure(kubectl, "lacks-it")
    assert (reason, said in message) == ("InvalidSpec", True)


def test_the_daemons_start_once_the_image_has_taken_the_options(kubectl):
    pods, pod = asked(kubectl, "has-it")
    pods.patch(pod, {"status": {"phase": "Succeeded"}}, "--subresource=status")
    eventually(lambda: kubectl.items("-n", pods.namespace, "pods", "-l", "cephbench.io/role=osd"), "the OSDs' pods")
