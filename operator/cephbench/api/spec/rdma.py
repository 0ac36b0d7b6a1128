"""Ceph's RDMA messenger."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Input

Messenger = Literal["tcp", "rdma"]
RdmaScope = Literal["All", "Cluster"]
RdmaDevice = Annotated[str, Field(max_length=63, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]
_Resource = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9][a-z0-9.-]*/[A-Za-z0-9][A-Za-z0-9_.-]*$")]


class Rdma(Input):
    """The fabric for messenger rdma. Each node's port and GID are found on that node."""

    type: Literal["ib", "roce", "iwarp"]
    """InfiniBand, RoCE v2, or iwarp, which is Ceph's mode that connects through the RDMA connection manager."""
    device: RdmaDevice | None = None
    """The verbs device, as in mlx5_0. By default each node's only one that fits."""
    resource: _Resource | None = None
    """A device plugin's resource, as in rdma/hca, of which each pod on RDMA takes one. Without, they are privileged."""
    scope: RdmaScope = "All"
    """All of Ceph's traffic, or only the Cluster's, which is that between OSDs."""
