"""What the kinds share that load blocks: images and volumes."""

from cephbench.api.spec.engines.blocks import Blocks
from cephbench.api.spec.workloads import Workload
from cephbench.api.units import KIB, MIB, format_size
from cephbench.workloads.base import Problems

SECTOR = 512
_LARGEST_BLOCK = 128 * MIB


def access_problems(workload: Workload) -> Problems:
    layer, name = workload.layer, workload.layer_name
    assert isinstance(layer, Blocks)
    if layer.skews and not any(operation.startswith("rand") for operation in layer.operations):
        yield f"{name}.skews", "only random operations are skewed: add one, or remove it"
    if not (mix := layer.block_size_mix):
        return
    field, smallest = f"{name}.blockSizeMix", min(mix)
    # The API server fills in this default, so it cannot be told from a choice.
    if layer.block_sizes != [4 * KIB]:
        yield field, "it takes the place of blockSizes: remove one, or give each a workload of its own"
    if not smallest or smallest % SECTOR or max(mix) > _LARGEST_BLOCK:
        yield field, f"use multiples of {SECTOR}, up to {format_size(_LARGEST_BLOCK)}"
    elif odd := [size for size in mix if size % smallest]:
        yield field, f"fio would round {odd[0]} down to a multiple of the smallest size: use multiples of {smallest}"
