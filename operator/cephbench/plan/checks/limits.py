"""Limits that keep a run within what Kubernetes stores, and within a time in which it can end."""

import gzip
import json

from cephbench.api.base import Json, Model
from cephbench.api.refusal import Refusal
from cephbench.api.spec.scheduling import MAX_NODES
from cephbench.api.spec.workloads import MAX_CLIENTS
from cephbench.api.units import KIB, format_size
from cephbench.plan.placement import Placement
from cephbench.plan.run import RunPlan

# The spec shares one object with a status of up to 1 MiB, and with kubectl's copy of itself.
MAX_SPEC_BYTES = 128 * KIB
# The compressed size. The rest of a ConfigMap's 1 MiB is for what a run adds to its state, such as the wiped media.
MAX_STORED_BYTES = 900 * KIB
# Media that are tested alone take turns.
MAX_MEDIA_TESTED_ALONE = 2000
# The benchmarks that may wait in one namespace. Each new one reads all the others.
MAX_QUEUED = 500


def packed(value: Model) -> bytes:
    """The bytes that the operator stores for it."""
    return gzip.compress(value.model_dump_json(exclude_none=True).encode(), compresslevel=6)


def check_spec(written: Json) -> None:
    if (size := len(json.dumps(written, separators=(",", ":"), default=str))) > MAX_SPEC_BYTES:
        problem = f"it has {format_size(size)} as JSON, and the limit is {format_size(MAX_SPEC_BYTES)}: split it"
        raise Refusal("TooLarge", "spec", problem)


def check_placement(placed: Placement) -> None:
    """The schema bounds each number, but not what `All` or a load alongside comes to."""
    for field, count, what, most in (
        ("spec.cluster.osds.nodes", len(placed.osd), "nodes", MAX_NODES),
        ("spec.clients.nodes", len(placed.client), "nodes", MAX_NODES),
        ("spec.workloads", placed.agents, "clients", MAX_CLIENTS),
    ):
        if count > most:
            raise Refusal("TooLarge", field, f"this comes to {count} {what}, and the limit is {most}: ask for fewer")


def checked(plan: RunPlan) -> RunPlan:
    disks, media = plan.spec.baseline and plan.spec.baseline.disks, len(plan.layout.media)
    if disks and "Device" in disks.scopes and media > MAX_MEDIA_TESTED_ALONE:
        problem = (
            f"{media} media would be tested one after the other, and the limit is {MAX_MEDIA_TESTED_ALONE}: use the"
            " scopes Node and Cluster, or fewer nodes"
        )
        raise Refusal("TooLarge", "spec.baseline.disk.scopes", problem)
    if (size := len(packed(plan))) > MAX_STORED_BYTES:
        problem = (
            f"the plan, with the names of its nodes and devices, packs to {format_size(size)}, and the limit is"
            f" {format_size(MAX_STORED_BYTES)}: use fewer nodes, or list fewer devices on them"
        )
        raise Refusal("TooLarge", "spec.cluster.osds", problem)
    return plan
