"""Runs a campaign through the operator's own passes, on a store that stands in for the API server."""

import asyncio
import copy
import json
from datetime import UTC, datetime
from unittest import mock

from cephbench.analysis.compare.expectations import judge
from cephbench.api.refusal import parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.status.benchmark import BenchmarkStatus
from cephbench.api.status.campaign import CampaignStatus
from cephbench.controller.campaign import reconcile
from cephbench.controller.decide import restores
from cephbench.controller.decide.conditions import ended, final_phase, stamp
from cephbench.exports.loaded import Stored
from cephbench.plan.facts import Facts
from tests.support.campaigns import campaign, row
from tests.support.specs import OWNER, merged, nodes, settings

_SETTINGS = settings()


class PlayedCampaign:
    """`measure` takes a build's spec, and gives its rate, its rows, or the reason why it failed."""

    def __init__(self, spec, measure):
        metadata = OWNER.to_json() | {"generation": 1, "resourceVersion": "1"}
        self.resource = campaign("c") | {"metadata": metadata | restores.marking(metadata)["metadata"], "spec": spec}
        self.measure, self.builds, self.nodes = measure, {}, nodes()

    @property
    def status(self):
        return CampaignStatus.model_validate(self.resource.get("status", {}))

    @property
    def stored(self):
        return Stored(self.resource, benchmarks=[Stored(each) for each in self.builds.values()])

    def edit(self, **fields):
        self.resource["spec"] = merged(self.resource["spec"], fields)
        self.resource["metadata"]["generation"] += 1
        return self

    def run(self, until_builds=None):
        """Each pass is that of a new operator, which knows only what is stored."""

        async def passes():
            while until_builds is None or len(self.builds) < until_builds:
                before = json.dumps([self.resource.get("status"), list(self.builds)])
                await reconcile.CampaignReconciler(self, _SETTINGS, self._write).reconcile(OWNER)
                if json.dumps([self.resource.get("status"), list(self.builds)]) == before:
                    return

        with mock.patch.object(reconcile, "read_facts", mock.AsyncMock(return_value=Facts(nodes=self.nodes))):
            asyncio.run(passes())
        return self

    async def _write(self, _kube, _resource, _old, new, _events):
        self.resource["status"] = new.to_json()

    async def get(self, ref):
        return self.resource if ref.name == OWNER.name else self.builds.get(ref.name)

    async def delete(self, ref):
        del self.builds[ref.name]

    async def create(self, body):
        found = self.measure(copy.deepcopy(body["spec"]))
        reason = found if isinstance(found, str) else "Succeeded"
        rows = None if isinstance(found, str) else found if isinstance(found, list) else [row(round(found))]
        facts = {}
        if rows and (rules := parse(BenchmarkSpec, body["spec"]).expect if "expect" in body["spec"] else None):
            is_met = all(judge(rule, rows).met for rule in rules)
            reason = reason if is_met else "ExpectationsNotMet"
            facts = {"ExpectationsMet": (is_met, "AllMet" if is_met else reason, "")}
        conditions = list(stamp(ended(reason, "") | facts, BenchmarkStatus(), 1, datetime.now(UTC)))
        status = BenchmarkStatus(phase=final_phase(reason), conditions=conditions, results=rows)
        self.builds[body["metadata"]["name"]] = body | {"status": status.to_json()}


def play(spec, measure):
    return PlayedCampaign(spec, measure).run()
