"""Keeps a model in a ConfigMap of the operator's namespace, written only by compare-and-swap."""

import base64
import gzip
import zlib
from typing import Generic, TypeVar

from cephbench.api.base import Json, Model
from cephbench.api.reference import Ref
from cephbench.controller.decide.state import Ledger, RunState
from cephbench.kube.client import Kube
from cephbench.plan.checks.limits import packed
from cephbench.plan.run import Owner
from cephbench.plan.settings import Runtime

_KEY = "json.gz"
_Stored = TypeVar("_Stored", bound=Model)


class Unreadable(Exception):
    """It is damaged, or was written by a newer release. `text` is as much as could be unpacked."""

    def __init__(self, ref: Ref, error: Exception, text: bytes) -> None:
        super().__init__(f"{ref} cannot be read: {' '.join(str(error).split())[:400]}")
        self.text = text


class StoredModel(Generic[_Stored]):
    """For one pass: a save fails with a conflict if anyone else wrote since the load."""

    def __init__(self, kube: Kube, runtime: Runtime, name: str, model: type[_Stored]) -> None:
        self._kube = kube
        self._ref = Ref("v1", "ConfigMap", runtime.namespace, f"{runtime.name}-{name}")
        self._model = model
        self._version: str | None = None

    async def exists(self) -> bool:
        return bool(await self._kube.get(self._ref))

    async def load(self, *, lax: bool = False) -> _Stored | None:
        """`lax` skips fields of the spec that this release does not know, which is enough to remove a run."""
        if not (found := await self._kube.get(self._ref)):
            return None
        self._version = found["metadata"]["resourceVersion"]
        text = b""
        try:
            text = gzip.decompress(base64.b64decode(found["binaryData"][_KEY]))
            return self._model.model_validate_json(text, extra="ignore" if lax else None)
        except (ValueError, KeyError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise Unreadable(self._ref, error, text) from None

    async def save(self, value: _Stored | None) -> None:
        if value is None:
            return await self._kube.delete(self._ref)
        data = base64.b64encode(packed(value)).decode()
        metadata = {"name": self._ref.name, "namespace": self._ref.namespace, "resourceVersion": self._version}
        body: Json = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": {_KEY: data}}
        saved = await (self._kube.replace(body) if self._version else self._kube.create(body))
        self._version = saved["metadata"]["resourceVersion"]
        return None


def ledger_slot(kube: Kube, runtime: Runtime) -> StoredModel[Ledger]:
    return StoredModel(kube, runtime, "ledger", Ledger)


def state_slot(kube: Kube, runtime: Runtime, owner: Owner) -> StoredModel[RunState]:
    return StoredModel(kube, runtime, f"run-{owner.uid}", RunState)
