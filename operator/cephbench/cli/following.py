"""Applies manifests to a cluster, and follows them to their end."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence

from cephbench.api import campaign_status
from cephbench.api.base import Json
from cephbench.api.campaign_status import CampaignStatus
from cephbench.api.reference import Ref
from cephbench.api.status import BenchmarkStatus
from cephbench.cli.arguments import Where
from cephbench.cli.cluster import Cluster, connected
from cephbench.cli.errors import Problem, Unavailable
from cephbench.cli.live import LiveRates
from cephbench.cli.manifests import Manifest
from cephbench.cli.output import note
from cephbench.cli.progress import Display
from cephbench.cli.subjects import Stored
from cephbench.kube.client import ApiError, Kube

_POLL_SECONDS = 1
_OUTAGE_SECONDS = 120
_OPERATOR_SECONDS = 120


def _status(resource: Json) -> BenchmarkStatus | CampaignStatus:
    model = CampaignStatus if resource["kind"] == campaign_status.KIND else BenchmarkStatus
    return model.model_validate(resource.get("status", {}))


def _has_ended(resource: Json) -> bool:
    status = _status(resource)
    current = status.observed_generation == resource["metadata"]["generation"]
    return current and (status.holds("Finished") or status.phase == "Suspended")


async def _apply(kube: Kube, manifest: Manifest, namespace: str, replacing: bool) -> Json:
    body = manifest.body | {"metadata": manifest.body["metadata"] | {"namespace": namespace}}
    ref = Ref.of(body)
    before = await kube.get(ref) if ref.name else None
    if before and replacing:
        note(f"Deleting {ref}, with its results")
        await kube.delete(ref)
        while before := await kube.get(ref):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS / 4)
    try:
        applied = await (kube.apply(body) if ref.name else kube.create(body))
    except ApiError as error:
        if error.status == 404 and "namespaces" not in str(error):
            raise Unavailable(f"this cluster knows no {ref.kind}: install the chart, or use --local") from None
        if error.status not in (400, 422):
            raise
        field = re.search(r"\b(spec|metadata)[\w.\[\]]*", str(error).partition("is invalid")[2])
        mend = ". With --replace it is deleted, results and all, and run anew" if before else ""
        raise manifest.refused(field[0] if field else "", f"{error}{mend}") from None
    if before and _status(before).holds("Finished") and not manifest.is_campaign:
        note(f"{ref} has run before, and these are that run's results. With --replace it is run anew")
    elif before and _has_ended(applied):
        note(f"{ref} is unchanged, and nothing new is run")
    return applied


async def _again(kube: Kube, resource: Json) -> Json:
    ref, deadline = Ref.of(resource), time.monotonic() + _OUTAGE_SECONDS
    while True:
        try:
            found = await kube.get(ref)
            break
        except ApiError as error:
            if 0 < error.status < 429 or time.monotonic() > deadline:
                raise
            await asyncio.sleep(_POLL_SECONDS)
    if not found or found["metadata"]["uid"] != resource["metadata"]["uid"]:
        raise Problem(f"{ref} was deleted before it finished")
    return found


async def _follow(cluster: Cluster, resource: Json, display: Display) -> Json:
    ref, live, began = Ref.of(resource), LiveRates(cluster.kube), time.monotonic()
    while not _has_ended(resource):
        status = _status(resource)
        if not status.phase and time.monotonic() - began > _OPERATOR_SECONDS:
            raise Unavailable(f"no operator has seen {ref}, which stays: check the Deployment cephbench")
        # A campaign waits for "benchmark NAME (its variant)".
        build = re.match(r"benchmark (\S+)", (status.progress and status.progress.waiting_for) or "")
        measuring = display.is_live and status.phase == "Running"
        rates = await live.read(ref.namespace, build[1] if build else ref.name) if measuring else None
        display.show(ref.name, status, rates)
        await asyncio.sleep(_POLL_SECONDS)
        resource = await _again(cluster.kube, resource)
    return resource


async def run_on_cluster(manifests: Sequence[Manifest], where: Where, replacing: bool) -> AsyncIterator[Stored]:
    namespaces = [manifest.namespace(where.namespace) for manifest in manifests]
    async with connected(where) as cluster:
        applied = [
            await _apply(cluster.kube, manifest, namespace or cluster.namespace, replacing)
            for manifest, namespace in zip(manifests, namespaces, strict=True)
        ]
        for resource in applied:
            try:
                with Display() as display:
                    ended = await _follow(cluster, resource, display)
            except asyncio.CancelledError:
                ref = Ref.of(resource)
                note(f"{ref} goes on. To stop it: kubectl delete -n {ref.namespace} {ref.kind.lower()} {ref.name}")
                raise
            yield await cluster.stored(ended)
