"""What loads on RBD images and on volumes share."""

from collections.abc import Sequence
from typing import Literal

from cephbench.api.access import SizeMix, Skews, mean_size, mix_name
from cephbench.api.flushing import Flushing
from cephbench.api.spec.engines.common import Axes

BlockOperation = Literal["seqWrite", "seqRead", "randWrite", "randRead", "randMixed"]


class Blocks(Flushing):
    block_size_mix: SizeMix | None = None
    """In place of blockSizes, sizes to mix, each with its percent of the operations: {4Ki: 70, 64Ki: 30}.

    The shares hold for reads and writes alike, and each size must be a multiple of the smallest. The row's
    `blockSizeBytes` is the mean that was asked for, while `bytesPerSecond` comes from the bytes that were really
    moved. The row has a `counterRatio` if all sizes are whole KiB. `compare` does not take this axis."""
    skews: Skews | None = None
    """Where random operations land, in fio's words: uniform, which is the default, zipf:1.2, pareto:0.2, or
    zoned:80/20:20/80 for 80% of them on the first 20% of the data.

    With `zipf`, a few scattered blocks get most operations, and a larger exponent makes them fewer. With
    `pareto:0.2`, a scattered 20% of the blocks get 80% of the operations. Rows and rules call this axis `skew`.

    Caches are meant to serve the hot blocks, so that does not void the row. It gets the finding `HotData`, which
    says how much the OSDs fetched from their devices. On real media the data as a whole must still outgrow the
    drives' caches."""

    def access_axes(self, operation: str, sizes: Sequence[int]) -> Axes:
        mix = self.block_size_mix
        return {
            "block_size_bytes": [mean_size(mix)] if mix else sizes,
            "block_size_mix": [mix_name(mix) if mix else None],
            "skew": self.skews if self.skews and operation.startswith("rand") else [None],
        }
