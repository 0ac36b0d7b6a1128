"""Copies a run's records beside its benchmark, as far as Kubernetes takes them."""

from dataclasses import replace

from cephbench.api.reference import Ref
from cephbench.controller.decide.record_copies import missing_copies
from cephbench.controller.decide.snapshot import Snapshot, Uncopied
from cephbench.kube.client import ApiError, Kube


async def with_copies(kube: Kube, seen: Snapshot) -> Snapshot:
    """A refusal is noted and not raised: a full quota must not keep a cluster running."""
    for number, body in missing_copies(seen).items():
        try:
            # A quota charges for a request to create, or refuses it, even if the object is there.
            if not await kube.get(Ref.of(body)):
                await kube.ensure(body)
        except ApiError as error:
            return replace(seen, uncopied=Uncopied(number, str(error)[:600]))
    return seen
