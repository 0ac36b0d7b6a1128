"""A campaign's benchmarks: how one is made, recognised and read."""

from collections.abc import Sequence

from cephbench.analysis.compare.across_builds import Build, ConfigurationResults
from cephbench.analysis.compare.differences import facts_of
from cephbench.analysis.compare.metrics import key_of
from cephbench.api import API_VERSION, GROUP
from cephbench.api.base import Json
from cephbench.api.spec import benchmark
from cephbench.api.status import campaign
from cephbench.api.status.benchmark import BenchmarkStatus
from cephbench.api.status.campaign import Round
from cephbench.api.status.results import Result
from cephbench.controller.decide.campaign.feasibility import pinned
from cephbench.controller.decide.campaign.snapshot import BuildState
from cephbench.controller.decide.fitting import NODES_ANNOTATION, Promise
from cephbench.controller.decide.snapshot import is_deleting
from cephbench.plan.campaign.configurations import CampaignPlan
from cephbench.plan.run import Owner

CAMPAIGN_LABEL = f"{GROUP}/campaign-uid"
ROUND_LABEL = f"{GROUP}/round"
VARIANT_LABEL = f"{GROUP}/variant"
CONFIGURATION_ANNOTATION = f"{GROUP}/build-of"
_RECIPE_ANNOTATION = f"{GROUP}/recipe"
# A build that missed an expectation counts: leaving out the slow ones would flatter their variant.
_MEASURED = ("Succeeded", "ExpectationsNotMet", "NotJudged", "InvalidResults", "RecordsNotCopied")


def _recipe(round_: Round) -> str:
    return f"{round_.recipe}/{round_.seed}"


def manifest(owner: Owner, round_: Round, name: str, campaign_plan: CampaignPlan, index: int) -> Json:
    configuration = campaign_plan.configurations[index]
    annotations = {CONFIGURATION_ANNOTATION: configuration.label, _RECIPE_ANNOTATION: _recipe(round_)}
    if round_.node_counts:
        annotations[NODES_ANNOTATION] = Promise(**dict(round_.node_counts[index]), among=round_.nodes).model_dump_json()
    variant = {VARIANT_LABEL: configuration.variant} if configuration.variant else {}
    parent = {"apiVersion": API_VERSION, "kind": campaign.KIND, "name": owner.name, "uid": owner.uid}
    return {
        "apiVersion": API_VERSION,
        "kind": benchmark.KIND,
        "metadata": {
            "name": name,
            "namespace": owner.namespace,
            "labels": {CAMPAIGN_LABEL: owner.uid, ROUND_LABEL: str(round_.number), **variant},
            "annotations": annotations,
            "ownerReferences": [parent | {"controller": True}],
        },
        "spec": pinned(configuration, round_.provisioner),
    }


def campaign_of(metadata: Json) -> Owner | None:
    for parent in metadata.get("ownerReferences", ()):
        if (parent["apiVersion"], parent["kind"]) == (API_VERSION, campaign.KIND):
            return Owner(namespace=metadata["namespace"], name=parent["name"], uid=parent["uid"])
    return None


def build_state(owner: Owner, round_: Round, child: Json) -> BuildState:
    # A campaign whose status was replaced counts its rounds anew, and may meet builds of an earlier spec.
    recipe = child["metadata"].get("annotations", {}).get(_RECIPE_ANNOTATION)
    if campaign_of(child["metadata"]) != owner or recipe not in (None, _recipe(round_)):
        return "Foreign"
    if is_deleting(child):
        return "Deleting"
    if child.get("status", {}).get("phase") not in ("Succeeded", "Failed"):
        return "Unfinished"
    return "Harmful" if did_harm(child) else "Finished"


def did_harm(child: Json) -> bool:
    return any(each["reason"] == "HealthLost" for each in child.get("status", {}).get("conditions", ()))


def failure(status: BenchmarkStatus) -> str | None:
    ended = status.condition("Finished")
    return None if ended and ended.reason in _MEASURED else ended.reason if ended else "Unfinished"


def build(name: str, status: BenchmarkStatus, rows: Sequence[Result]) -> Build:
    cluster = status.cluster
    pools = tuple((pool.name, pool.size) for pool in status.pools or ())
    layout = cluster and (cluster.provisioner, cluster.object_store, cluster.osds, pools)
    release = cluster.ceph_version if cluster else None
    return Build(name, None, {key_of(row): row for row in rows}, release, layout, facts_of(status))


def sides(campaign_plan: CampaignPlan, round_: Round, builds: Sequence[Build]) -> list[ConfigurationResults]:
    """`builds` are in the order in which they ran."""
    placed = list(zip(campaign_plan.order(round_.seed), builds, strict=True))
    return [
        ConfigurationResults(
            configuration.variant, configuration.cell, configuration.label, [made for of, made in placed if of == index]
        )
        for index, configuration in enumerate(campaign_plan.configurations)
    ]
