"""Plays the kubelets, the node Jobs and the conductors behind a real API server, and watches over the disks."""

from collections import defaultdict
from datetime import UTC, datetime

from cephbench.api.reference import Ref
from cephbench.controller.decide.pods import phase, role
from cephbench.kube.client import ApiError
from cephbench.objects.builders import OWNER_LABEL
from cephbench.objects.tuners import READER, RESTORER, TUNER
from cephbench.protocol.measurement import Measurement
from cephbench.protocol.node.media import MediaOrder, MediaReport
from cephbench.protocol.node.tuning import TuningOrder, TuningReport
from cephbench.protocol.records import RECORD_KEY, BaselineRecord, record_name
from tests.support.stand_in import whole_run

_WRITERS = ("prepare", "probe", "osd")


class StandInNodes:
    def __init__(self, admin):
        self._admin = admin
        # A pod's UID → the last line of its log.
        self.logs = {}
        # A run's namespace → the media that exist, and the records that are yet to be published.
        self.media = defaultdict(set)
        self._unpublished = {}
        self._released = set()
        # The sysctls of the one kernel that all nodes share.
        self.kernel = {"vm.swappiness": "60"}

    async def tick(self):
        pods = await self._admin.find(Ref("v1", "Pod"), labels=OWNER_LABEL)
        for pod in pods:
            try:
                await self._attend(pod, [p for p in pods if p["metadata"]["namespace"] == pod["metadata"]["namespace"]])
            except ApiError as error:
                # It went meanwhile, or its namespace is going.
                if error.status not in (403, 404, 409):
                    raise

    async def _attend(self, pod, neighbours):
        namespace = pod["metadata"]["namespace"]
        if "deletionTimestamp" in pod["metadata"]:
            await self._admin._send(
                "DELETE", f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}?gracePeriodSeconds=0"
            )
            return
        assert not (role(pod) in _WRITERS and namespace in self._released), "a writer appeared after the wipe"
        if role(pod) == "osd":
            assert not [other for other in neighbours if role(other) == "probe"], "an OSD started beside a probe"
        if role(pod) in ("inspect", "prepare", "release") and phase(pod) == "Pending":
            await self._run_node_job(pod)
        if role(pod) in (READER, TUNER, RESTORER) and phase(pod) == "Pending":
            await self._tune(pod)
        if role(pod) == "conductor":
            await self._publish_one(pod)

    async def _run_node_job(self, pod):
        namespace, container = pod["metadata"]["namespace"], pod["spec"]["containers"][0]
        order = MediaOrder.model_validate_json(container["env"][-1]["value"].replace("$$", "$"))
        names = {medium.name for medium in order.media}
        if order.action == "prepare":
            self.media[namespace] |= names
        elif order.action == "release":
            self.media[namespace] -= names
            self._released.add(namespace)
        made = [medium.replace(path=f"/dev/loop{medium.loop_index}", kernel_name="loop") for medium in order.media]
        self.logs[pod["metadata"]["uid"]] = MediaReport(media=made).model_dump_json()
        await self._admin.replace(pod | {"status": {"phase": "Succeeded"}}, "status")

    async def _tune(self, pod):
        order = TuningOrder.model_validate_json(pod["spec"]["containers"][0]["env"][-1]["value"])
        if order.action != "read":
            self.kernel |= {setting.name: setting.value for setting in order.settings}
        found = [setting.replace(value=self.kernel[setting.name]) for setting in order.settings]
        self.logs[pod["metadata"]["uid"]] = TuningReport(settings=found).model_dump_json()
        status = {"phase": "Running" if order.action == "hold" else "Succeeded"}
        await self._admin.replace(pod | {"status": status}, "status")

    async def _publish_one(self, pod):
        """One at a time, so that the operator dies between any two."""
        namespace, command = pod["metadata"]["namespace"], pod["spec"]["containers"][0]["command"]
        if pod["metadata"]["uid"] not in self._unpublished:
            if "--plan" in command:
                records = list(enumerate([BaselineRecord(at=datetime.now(UTC), last=True)]))
            elif orders := await self._admin.get(Ref("v1", "ConfigMap", namespace, "measurement")):
                first = int(command[command.index("--first-record") + 1]) if "--first-record" in command else 0
                points = Measurement.model_validate_json(orders["data"]["measurement.json"]).points
                records = list(enumerate(whole_run(points), first))
            else:
                return
            self._unpublished[pod["metadata"]["uid"]] = records
        if waiting := self._unpublished[pod["metadata"]["uid"]]:
            number, record = waiting.pop(0)
            metadata = {"name": record_name(number), "namespace": namespace}
            data = {RECORD_KEY: record.model_dump_json()}
            await self._admin.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
