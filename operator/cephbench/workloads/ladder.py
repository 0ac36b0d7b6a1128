"""The loads on the layers below a workload with `ladder`, each as like its own as that layer allows."""

from collections.abc import Mapping

from cephbench.api.base import Json
from cephbench.api.baseline import DiskTest
from cephbench.api.spec.engines.pvc import Pvc
from cephbench.api.spec.engines.rbd import Rbd
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.ladder import LadderLayer
from cephbench.api.status.results import PointKey
from cephbench.api.units import KIB
from cephbench.workloads.base import Problems

# A disk is written in these, and so is whatever went through the page cache.
_PAGE = 4 * KIB
_ON_RADOS = {"seqWrite": "write", "randWrite": "write", "seqRead": "seqRead", "randRead": "randRead"}
_SHARED = {"pools", "clients", "concurrency", "data_set", "cache", "warmup", "duration", "repetitions"}
_SHARED |= {"precision_percent", "max_duration", "steady_state", "compressible_percent"}
_LONGEST_NAME = 63 - len(".rados")
BLOCK_DRIVER = "rbd.csi.ceph.com"
# By the end of a driver's name: the layers under its volumes that can be loaded in an existing cluster.
_DRIVERS: dict[str, list[LadderLayer]] = {BLOCK_DRIVER: ["rados", "rbd"], "cephfs.csi.ceph.com": ["rados"]}
WHERE: dict[LadderLayer, str] = {"disk": "the disk", "rados": "RADOS", "rbd": "librbd", "volume": "the volume"}


def _blocks(workload: Workload) -> Pvc | Rbd:
    assert isinstance(workload.layer, Pvc | Rbd)
    return workload.layer


def problems(workload: Workload) -> Problems:
    if not isinstance(layer := workload.layer, Pvc | Rbd):
        yield "ladder", "only pvc and rbd have layers below them that take the same load: remove it"
        return
    others: dict[str, object] = {
        "faults": workload.faults,
        "fillPercent": workload.fill_percent,
        "alongside": workload.alongside,
    }
    others |= {"pvc.together": isinstance(layer, Pvc) and layer.together, "verify": workload.verify}
    others |= {f"{workload.layer_name}.blockSizeMix": layer.block_size_mix, f"{workload.layer_name}.skews": layer.skews}
    if isinstance(layer, Rbd):
        others |= {"offeredOpsPerSecond": workload.offered_ops_per_second, "rbd.imageStates": layer.image_states}
        others |= {"rbd.clientCaches": layer.client_caches, "rbd.imageFeatures": layer.image_features}
    for field in (field for field, given in others.items() if given):
        yield field, "the layers below would not get the same load: remove it, or ladder"
    if "randMixed" in layer.operations:
        yield (
            f"{workload.layer_name}.operations",
            "RADOS has no randMixed: use randRead and randWrite, or remove ladder",
        )
    if workload.concurrency == "Auto":
        yield "concurrency", "the layers are compared at one depth: give a list, as in [1]"
    if len(workload.name) > _LONGEST_NAME:
        yield "name", f"the layers below are named after it: use at most {_LONGEST_NAME} characters"


def layers_under_driver(provisioner: str) -> list[LadderLayer]:
    """None for a driver that is not Ceph's."""
    return next((layers for name, layers in _DRIVERS.items() if provisioner.endswith(name)), [])


def pool_of_class(parameters: Mapping[str, str]) -> str | None:
    return parameters.get("dataPool") or parameters.get("pool")


def own_layer(workload: Workload) -> LadderLayer:
    return "volume" if workload.on_volumes else "rbd"


def _size_below(layer: Pvc | Rbd, size: int) -> int:
    return size if isinstance(layer, Rbd) or layer.direct else -(-size // _PAGE) * _PAGE


def workloads_below(workload: Workload) -> dict[LadderLayer, Workload]:
    """All that can lie below it. The plan leaves out those that its volumes do not go through."""
    layer, shared = _blocks(workload), workload.model_dump(mode="json", include=_SHARED, exclude_none=True)
    sizes = list(dict.fromkeys(_size_below(layer, size) for size in layer.block_sizes))
    operations = list(dict.fromkeys(_ON_RADOS[name] for name in layer.operations))
    found: dict[LadderLayer, Json] = {"rados": {"operations": operations, "objectSizes": sizes}}
    if workload.on_volumes:
        # Nothing can keep a volume's reads out of the OSDs' caches, so the others may use them too.
        shared["cache"] = "Keep"
        # With librbd's cache off, a write is as safe when it returns as a flushed one.
        found["rbd"] = {"operations": layer.operations, "blockSizes": sizes}
    return {
        name: Workload.model_validate(shared | {"name": f"{workload.name}.{name}", name: fields})
        for name, fields in found.items()
    }


def is_below(workload: Workload, key: PointKey, layer: LadderLayer, other: PointKey) -> bool:
    """Whether `other` is the load on that layer which matches the workload's point `key`."""
    operation = _ON_RADOS[key.operation] if layer == "rados" else key.operation
    own = (f"{workload.name}.{layer}", key.pool or other.pool, operation, _size_below(_blocks(workload), key.op_bytes))
    is_as_deep = (key.clients, key.concurrency) == (other.clients, other.concurrency)
    return is_as_deep and own == (other.workload, other.pool, other.operation, other.op_bytes)


def disk_test(operation: str, size: int) -> DiskTest:
    """An OSD flushes each write before it answers."""
    flushed = {"sync": True} if operation.endswith("Write") else {}
    block = min(-(-size // _PAGE) * _PAGE, 64 * KIB * KIB)
    return DiskTest.model_validate({"operation": operation, "blockSize": block, "concurrency": 1, **flushed})


def disk_tests(workload: Workload) -> list[DiskTest]:
    """Only one operation at a time meets a disk as a test of that disk does."""
    layer, is_alone = _blocks(workload), 1 in (workload.clients or ()) and 1 in (workload.concurrency or ())
    return [disk_test(name, size) for name in layer.operations for size in layer.block_sizes if is_alone]
