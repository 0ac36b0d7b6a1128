"""Writes a resource's status, and posts the Events that tell what has changed in it."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime

from cephbench.api.base import Json, Model
from cephbench.controller.decide.events import Event
from cephbench.kube.client import ApiError, Kube

logger = logging.getLogger(__name__)
_MAX_NOTE_BYTES = 1024


async def write_status(kube: Kube, body: Json, old: Model, new: Model, events: Iterable[Event]) -> None:
    if new.to_json() != old.to_json():
        await kube.replace(body | {"status": new.to_json()}, "status")
        for event in events:
            await _emit(kube, body, event)


async def _emit(kube: Kube, about: Json, event: Event) -> None:
    """An Event is a courtesy: losing one never fails a pass."""
    now, metadata = datetime.now(UTC), about["metadata"]
    logger.info("%s/%s %s: %s", metadata["namespace"], metadata["name"], event.reason, event.note)
    subject = {key: metadata[key] for key in ("namespace", "name", "uid")}
    body = {
        "apiVersion": "v1",
        "kind": "Event",
        # Names in the order of time keep the Events in order within a second, which is all that kubectl sorts by.
        "metadata": {"namespace": metadata["namespace"], "name": f"{metadata['uid']}.{now:%Y%m%d%H%M%S%f}"},
        "involvedObject": {"apiVersion": about["apiVersion"], "kind": about["kind"], **subject},
        "type": "Warning" if event.warning else "Normal",
        "reason": event.reason,
        "message": event.note.encode()[:_MAX_NOTE_BYTES].decode(errors="ignore"),
        "source": {"component": "cephbench"},
        "count": 1,
        **dict.fromkeys(("firstTimestamp", "lastTimestamp"), f"{now:%Y-%m-%dT%H:%M:%SZ}"),
    }
    try:
        await kube.create(body)
    except ApiError as error:
        logger.info("the event %s was not posted: %s", event.reason, error)
