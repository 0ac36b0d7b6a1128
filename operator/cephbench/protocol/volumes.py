"""The volumes that a run claims for its clients."""

from cephbench.api.base import Model, digest
from cephbench.api.status.results import VolumeMode
from cephbench.api.units import MIB

# A client finds each volume here, under the claim's name.
CLAIMS_DIR = "/volumes"
FILE_PREFIX = "cephbench-"
# Data is written beforehand in pieces of this size.
PIECE_BYTES = MIB
# The rest is for a file system's own use. A device gets no more, so that the two modes can be compared.
_USABLE_SHARE = 0.8


class VolumeClaim(Model):
    """One volume for each client, or one for all. Points with equal claims work on the same data."""

    storage_class: str
    mode: VolumeMode
    size_bytes: int
    shared: bool
    # The size of each client's data, if the spec states it.
    data_set_bytes: int | None
    # Whether the data carries checksums.
    stamped: bool
    new_file: bool
    compressible_percent: int | None = None

    @property
    def name(self) -> str:
        return f"{self.mode.lower()}-{digest(self.to_json())[:8]}"

    def room_for_each(self, clients: int) -> int:
        room = int(self.size_bytes * _USABLE_SHARE) // (clients if self.shared else 1)
        return room - room % PIECE_BYTES

    def pieces_for_each(self, clients: int) -> int:
        """`clients` is the most that ever use it."""
        return -(-(self.data_set_bytes or self.room_for_each(clients)) // PIECE_BYTES)

    def stored_bytes(self, clients: int) -> int:
        """The data of all clients, and the journals of their file systems. A new file may lie anywhere each time."""
        volumes = 1 if self.shared else clients
        if self.new_file:
            return volumes * self.size_bytes
        return clients * self.pieces_for_each(clients) * PIECE_BYTES + volumes * self.size_bytes // 16
