"""A campaign's benchmarks: how one is made and recognised."""

from cephbench.api import API_VERSION, GROUP
from cephbench.api.base import Json
from cephbench.api.spec import benchmark
from cephbench.api.status import campaign
from cephbench.api.status.campaign import Round
from cephbench.controller.decide.campaign.feasibility import pinned
from cephbench.controller.decide.campaign.snapshot import BuildState
from cephbench.controller.decide.fitting import NODES_ANNOTATION, Promise
from cephbench.controller.decide.snapshot import is_deleting
from cephbench.plan.campaign.configurations import CampaignPlan
from cephbench.plan.run import Owner
from cephbench.results import builds

_RECIPE_ANNOTATION = f"{GROUP}/recipe"


def _recipe(round_: Round) -> str:
    return f"{round_.recipe}/{round_.seed}"


def manifest(owner: Owner, round_: Round, name: str, plan: CampaignPlan, index: int) -> Json:
    configuration = plan.configurations[index]
    annotations = {builds.CONFIGURATION_ANNOTATION: configuration.label, builds.INDEX_ANNOTATION: str(index)}
    annotations[_RECIPE_ANNOTATION] = _recipe(round_)
    if round_.node_counts:
        annotations[NODES_ANNOTATION] = Promise(**dict(round_.node_counts[index]), among=round_.nodes).model_dump_json()
    variant = {builds.VARIANT_LABEL: configuration.variant} if configuration.variant else {}
    parent = {"apiVersion": API_VERSION, "kind": campaign.KIND, "name": owner.name, "uid": owner.uid}
    return {
        "apiVersion": API_VERSION,
        "kind": benchmark.KIND,
        "metadata": {
            "name": name,
            "namespace": owner.namespace,
            "labels": {builds.CAMPAIGN_LABEL: owner.uid, builds.ROUND_LABEL: str(round_.number), **variant},
            "annotations": annotations,
            "ownerReferences": [parent | {"controller": True}],
        },
        "spec": pinned(configuration, round_.provisioner),
    }


def build_state(owner: Owner, round_: Round, child: Json) -> BuildState:
    # A campaign whose status was replaced counts its rounds anew, and may meet builds of an earlier spec.
    recipe = child["metadata"].get("annotations", {}).get(_RECIPE_ANNOTATION)
    if builds.campaign_of(child["metadata"]) != owner or recipe not in (None, _recipe(round_)):
        return "Foreign"
    if is_deleting(child):
        return "Deleting"
    if child.get("status", {}).get("phase") not in ("Succeeded", "Failed"):
        return "Unfinished"
    return "Harmful" if builds.did_harm(child) else "Finished"
