"""The address of a Kubernetes object, and whether it is on its way out."""

from dataclasses import dataclass, replace
from typing import Self

from cephbench.api.base import Json


@dataclass(frozen=True)
class Ref:
    """With no name, all objects of the kind; with no namespace, cluster-wide."""

    api_version: str
    kind: str
    namespace: str = ""
    name: str = ""

    @classmethod
    def of(cls, body: Json) -> Self:
        metadata = body["metadata"]
        return cls(body["apiVersion"], body["kind"], metadata.get("namespace", ""), metadata.get("name", ""))

    @property
    def collection(self) -> Self:
        return replace(self, name="")

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def is_deleting(body: Json) -> bool:
    return "deletionTimestamp" in body["metadata"]
