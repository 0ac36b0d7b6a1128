"""Does for the store's objects what the Job controller, the scheduler and the kubelets would."""

import uuid

from cephbench.api.reference import Ref
from cephbench.objects.builders import nodes_of
from tests.support.guest.network import Network
from tests.support.guest.pod import Pod

_JOB_LABEL = "batch.kubernetes.io/job-name"


def _phase(pod):
    return pod.get("status", {}).get("phase", "Pending")


class Kubelet:
    def __init__(self, store):
        self.store = store
        self.network = Network(store)
        # An extended resource → the folder of devices that a container gets for it.
        self.plugins = {}
        # By UID. Those that are gone stay, for their logs.
        self.pods = {}

    def log_of(self, ref):
        return self.pods[self.store.objects[ref]["metadata"]["uid"]].log()

    def tick(self):
        for pod in self.pods.values():
            assert not pod.error, pod.error
        self.network.route_services()
        with self.store.lock:
            for job in self.store.matching(Ref("batch/v1", "Job")):
                self._attend_job(job)
            for pod in self.store.matching(Ref("v1", "Pod")):
                self._attend_pod(pod)
            for namespace in self.store.matching(Ref("v1", "Namespace")):
                if "deletionTimestamp" in namespace["metadata"]:
                    self.store.remove(Ref.of(namespace))
                    if all(ref.namespace != namespace["metadata"]["name"] for ref in self.store.objects):
                        del self.store.objects[Ref.of(namespace)]

    def _of_job(self, namespace, name):
        return self.store.matching(Ref("v1", "Pod", namespace), f"{_JOB_LABEL}={name}")

    def _attend_job(self, job):
        ref, spec = Ref.of(job), job["spec"]
        phases = [_phase(pod) for pod in self._of_job(ref.namespace, ref.name)]
        failed, succeeded = phases.count("Failed"), phases.count("Succeeded")
        job["status"] = {"failed": failed, "succeeded": succeeded, "active": len(phases) - failed - succeeded}
        if failed > spec["backoffLimit"]:
            job["status"]["conditions"] = [{"type": "Failed", "status": "True"}]
            return
        for _ in range(spec.get("completions", 1) - len(phases) + failed):
            labels = spec["template"]["metadata"]["labels"] | {_JOB_LABEL: ref.name}
            metadata = {"name": f"{ref.name}-{uuid.uuid4().hex[:5]}", "namespace": ref.namespace, "labels": labels}
            self.store.add({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec["template"]["spec"]})

    def _attend_pod(self, body):
        pod = self.pods.get(body["metadata"]["uid"])
        if "deletionTimestamp" in body["metadata"]:
            if not (pod and pod.is_alive()):
                del self.store.objects[Ref.of(body)]
        elif not pod:
            body["spec"]["nodeName"] = body["spec"].get("nodeName") or self._schedule(body)
            node = self.store.objects[Ref("v1", "Node", name=body["spec"]["nodeName"])]
            pod = self.pods[body["metadata"]["uid"]] = Pod(body, self, node["status"]["addresses"][0]["address"])
            pod.start()

    def _schedule(self, body):
        """The first node that it may go on and that no other pod of its Job has."""
        siblings = self._of_job(body["metadata"]["namespace"], body["metadata"]["labels"].get(_JOB_LABEL))
        taken = {pod["spec"].get("nodeName") for pod in siblings if _phase(pod) != "Failed"}
        return next(node for node in nodes_of(body["spec"]) if node not in taken)
