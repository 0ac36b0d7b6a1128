"""A campaign's benchmarks: how one is made, recognised and read."""

from collections.abc import Sequence

from cephbench.analysis.across_builds import Build, Side
from cephbench.analysis.differences import facts_of
from cephbench.analysis.figures import key_of
from cephbench.api import API_VERSION, GROUP, benchmark, campaign_status
from cephbench.api.base import Json
from cephbench.api.campaign_status import Round
from cephbench.api.results import Result
from cephbench.api.status import BenchmarkStatus
from cephbench.controller.decide.campaign.feasibility import pinned
from cephbench.controller.decide.campaign.snapshot import Standing
from cephbench.controller.decide.fitting import NODES_ANNOTATION, Promise
from cephbench.controller.decide.snapshot import is_deleting
from cephbench.plan.campaign import Outline
from cephbench.plan.run import Owner

CAMPAIGN_LABEL = f"{GROUP}/campaign-uid"
ROUND_LABEL = f"{GROUP}/round"
VARIANT_LABEL = f"{GROUP}/variant"
ARM_ANNOTATION = f"{GROUP}/build-of"
_RECIPE_ANNOTATION = f"{GROUP}/recipe"
# A build that missed an expectation counts: leaving out the slow ones would flatter their variant.
_MEASURED = ("Succeeded", "ExpectationsNotMet", "NotJudged", "InvalidResults", "RecordsNotCopied")


def _recipe(round_: Round) -> str:
    return f"{round_.recipe}/{round_.seed}"


def manifest(owner: Owner, round_: Round, name: str, outline: Outline, index: int) -> Json:
    arm = outline.arms[index]
    annotations = {ARM_ANNOTATION: arm.label, _RECIPE_ANNOTATION: _recipe(round_)}
    if round_.node_counts:
        annotations[NODES_ANNOTATION] = Promise(**dict(round_.node_counts[index]), among=round_.nodes).model_dump_json()
    variant = {VARIANT_LABEL: arm.variant} if arm.variant else {}
    parent = {"apiVersion": API_VERSION, "kind": campaign_status.KIND, "name": owner.name, "uid": owner.uid}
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
        "spec": pinned(arm, round_.provisioner),
    }


def campaign_of(metadata: Json) -> Owner | None:
    for parent in metadata.get("ownerReferences", ()):
        if (parent["apiVersion"], parent["kind"]) == (API_VERSION, campaign_status.KIND):
            return Owner(namespace=metadata["namespace"], name=parent["name"], uid=parent["uid"])
    return None


def standing(owner: Owner, round_: Round, child: Json) -> Standing:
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


def sides(outline: Outline, round_: Round, builds: Sequence[Build]) -> list[Side]:
    """`builds` are in the order in which they ran."""
    placed = list(zip(outline.order(round_.seed), builds, strict=True))
    return [
        Side(arm.variant, arm.cell, arm.label, [made for of, made in placed if of == index])
        for index, arm in enumerate(outline.arms)
    ]
