"""Tells a resource that comes from a backup, which has a new UID and the old one's annotations, from a new one."""

from cephbench.api import GROUP
from cephbench.api.base import Json

IDENTITY_ANNOTATION = f"{GROUP}/identity"


def first_uid(metadata: Json) -> str | None:
    """The UID that the resource was first seen with. A copy under another name is a new resource, and has none."""
    name, _, uid = metadata.get("annotations", {}).get(IDENTITY_ANNOTATION, "").partition("/")
    return uid if uid and name == metadata["name"] else None


def restored_from(metadata: Json) -> str | None:
    return uid if (uid := first_uid(metadata)) != metadata["uid"] else None


def marking(metadata: Json) -> Json:
    """The patch that marks a resource. No manifest has the annotation, so no tool that compares sees a difference."""
    annotations = {IDENTITY_ANNOTATION: f"{metadata['name']}/{metadata['uid']}"}
    return {"metadata": {"annotations": annotations, "resourceVersion": metadata["resourceVersion"]}}
