"""The operator's own passes, in this process, against a real API server. It can die right after any write."""

import asyncio
import contextlib
import json
import random
import time

from cephbench.api import API_VERSION
from cephbench.api.reference import Ref
from cephbench.api.refusal import parse
from cephbench.api.spec import benchmark
from cephbench.api.status import campaign
from cephbench.controller.benchmark.reconcile import Reconciler
from cephbench.controller.campaign.reconcile import CampaignReconciler
from cephbench.controller.runtime.store import ledger_slot
from cephbench.kube.client import ApiError, Kube
from cephbench.objects.builders import OWNER_LABEL
from cephbench.plan.run import Owner
from cephbench.plan.settings import Settings
from tests.support.control_plane import SYSTEM
from tests.support.stand_in_nodes import StandInNodes


class Crash(BaseException):
    """No handler of the operator's catches it, so nothing is done after the write."""


class _Mortal(Kube):
    async def _send(self, method, path, query=None, body=None, *rest, **more):
        await self.world.before_request()
        answer = await super()._send(method, path, query, body, *rest, **more)
        if method != "GET":
            # A repeated deletion succeeds and changes nothing, so it is one write however often it is sent.
            version = method != "DELETE" and json.loads(answer)["metadata"].get("resourceVersion")
            self.world.after_write((method, path, version))
        return answer

    async def last_log_line(self, pod):
        found = await self.world.admin.get(pod)
        if not found:
            raise ApiError(404, "the pod has gone")
        return self.world.nodes.logs[found["metadata"]["uid"]]


class World:
    """`dies_after` is given the number of each new write."""

    def __init__(self, admin, kube, settings, namespace):
        self.admin, self.nodes, self.namespace = admin, StandInNodes(admin), namespace
        self.writes, self.crashes = set(), 0
        self.dies_after = lambda number: False
        self.longest_delay, self.random = 0, random.Random(1)
        self._kube, self._settings, self._woken = kube, settings, set()
        kube.world = self

    async def before_request(self):
        if self.longest_delay and self.random.random() < 0.1:
            await asyncio.sleep(self.random.uniform(0, self.longest_delay))

    def after_write(self, write):
        if write not in self.writes:
            self.writes.add(write)
            if self.dies_after(len(self.writes)):
                self.crashes += 1
                raise Crash

    async def own(self, kind):
        return await self.admin.find(Ref(API_VERSION, kind, self.namespace))

    async def left_over(self):
        maps = await self.admin.find(Ref("v1", "ConfigMap", SYSTEM))
        namespaces = await self.admin.find(Ref("v1", "Namespace"), labels=OWNER_LABEL)
        held = [each for each in await self.own(benchmark.KIND) if each["metadata"].get("finalizers")]
        ledger = await ledger_slot(self.admin, self._settings.runtime).load()
        names = [claim.owner.name for claim in (ledger.claims if ledger else ())]
        names += [each["metadata"]["name"] for each in (*namespaces, *held)]
        return names + [each["metadata"]["name"] for each in maps if "-run-" in each["metadata"]["name"]]

    async def live(self, until):
        """One operator, from its start until it dies or `until` holds."""
        benchmarks = Reconciler(self._kube, self._settings, self._woken.add, lambda seen: None)
        campaigns = CampaignReconciler(self._kube, self._settings)
        deadline = time.monotonic() + 240
        with contextlib.suppress(Crash):
            while not await until():
                assert time.monotonic() < deadline, await self.own(benchmark.KIND)
                await self.nodes.tick()
                self._woken.clear()
                await benchmarks.collect_orphans()
                owners = {Owner.model_validate(each["metadata"]) for each in await self.own(benchmark.KIND)}
                passes = [(benchmarks, owner) for owner in owners | self._woken]
                passes += [(campaigns, Owner.model_validate(c["metadata"])) for c in await self.own(campaign.KIND)]
                before = len(self.writes)
                for reconciler, owner in passes:
                    # The work queue tries again after any error of the API server.
                    with contextlib.suppress(ApiError):
                        await reconciler.reconcile(owner)
                await asyncio.sleep(0.2 if len(self.writes) == before else 0)
            return True

    async def at_rest(self, kind=benchmark.KIND):
        phases = [each["status"].get("phase") for each in await self.own(kind)]
        return set(phases) <= {"Succeeded", "Failed"} and not await self.left_over()

    async def settle(self, kind=benchmark.KIND):
        """Starts operators until all has ended and nothing is left. Returns the resources of that kind."""
        while not await self.live(lambda: self.at_rest(kind)):
            pass
        return await self.own(kind)


@contextlib.asynccontextmanager
async def world(kubectl, operator_kubeconfig):
    text = kubectl.get("-n", SYSTEM, "configmap", "cephbench-settings")["data"]["settings.json"]
    admin = await Kube.connect(kubeconfig=str(kubectl.kubeconfig))
    own = await _Mortal.connect(kubeconfig=str(operator_kubeconfig))
    try:
        yield World(admin, own, parse(Settings, json.loads(text)), kubectl.namespace)
    finally:
        await own.close()
        await admin.close()
