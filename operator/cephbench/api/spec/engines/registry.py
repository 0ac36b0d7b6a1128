"""The layers, by name."""

from typing import get_args

from cephbench.api.operations import EngineName
from cephbench.api.spec.engines.cephfs import CephFs
from cephbench.api.spec.engines.omap import Omap
from cephbench.api.spec.engines.pvc import Pvc
from cephbench.api.spec.engines.rados import Rados, RadosEngine
from cephbench.api.spec.engines.rbd import Rbd
from cephbench.api.spec.engines.s3 import S3

Layer = Rados | Rbd | CephFs | S3 | Omap | Pvc
# The layers, by the fields of a workload that hold them.
LAYERS: dict[str, type[Layer]] = {layer.__name__.lower(): layer for layer in get_args(Layer)}


def layer_of(engine: EngineName) -> type[Layer]:
    """RADOS has a choice of engines. Any other is named after its layer."""
    return Rados if engine in get_args(RadosEngine) else LAYERS[engine]
