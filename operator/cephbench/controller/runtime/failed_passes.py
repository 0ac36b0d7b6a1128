"""Passes that fail for another reason than an answer from Kubernetes, and how status tells of them."""

import time
from datetime import UTC, datetime

from cephbench.api.base import Json
from cephbench.api.status.benchmark import Conditioned
from cephbench.controller.decide.conditions import Statements, stamp
from cephbench.kube.client import Kube
from cephbench.plan.run import Owner

GIVE_UP_SECONDS = 60
_REASON = "OperatorError"


class FailedPasses:
    """Since when each resource's passes have failed. An error may pass, so nothing is given up for it at once."""

    def __init__(self) -> None:
        self._since: dict[Owner, float] = {}

    def has_lasted(self, owner: Owner) -> bool:
        """Notes a pass that failed, and says whether it is time to give up."""
        now = time.monotonic()
        return now - self._since.setdefault(owner, now) > GIVE_UP_SECONDS

    def forget(self, owner: Owner) -> None:
        self._since.pop(owner, None)


def described(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:600]}"


async def say_retrying(kube: Kube, body: Json, error: Exception) -> None:
    if not _has_finished(body):
        await _say(kube, body, {"Ready": (False, _REASON, f"the operator tries again after {described(error)}")}, {})


async def say_failed(kube: Kube, body: Json, message: str) -> Json:
    """`Finished` keeps the outcome of a run that had one, so an operator that can read it shows that again."""
    facts: Statements = {"Ready": (False, _REASON, message), "Stalled": (True, _REASON, message)}
    if not _has_finished(body):
        facts["Finished"] = (True, _REASON, message)
    return await _say(kube, body, facts, {"phase": "Failed", "observedGeneration": body["metadata"]["generation"]})


def _conditions(body: Json) -> dict[str, Json]:
    return {each["type"]: each for each in body.get("status", {}).get("conditions", ())}


def _has_finished(body: Json) -> bool:
    return bool(_conditions(body).get("Finished", {}).get("status") == "True")


async def _say(kube: Kube, body: Json, facts: Statements, fields: Json) -> Json:
    """Edits status as JSON, since the models may be what fails, and leaves all else in it as it is."""
    conditions = _conditions(body)
    for new in stamp(facts, Conditioned(), body["metadata"]["generation"], datetime.now(UTC)):
        was = conditions.get(new.type, {})
        since = {"lastTransitionTime": was["lastTransitionTime"]} if was.get("status") == new.status else {}
        conditions[new.type] = new.to_json() | since
    if "Stalled" in facts:
        conditions.pop("Reconciling", None)
    status = body.get("status", {}) | fields | {"conditions": list(conditions.values())}
    return body if status == body.get("status") else await kube.replace(body | {"status": status}, "status")
