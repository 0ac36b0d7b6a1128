"""Where a client's files lie, below the root of a mount."""

from cephbench.protocol.data import DataSet, Folders
from cephbench.protocol.names import rank_folder


class FileNames:
    """A client's folders are dealt over the metadata servers. What all clients share lies in one folder."""

    def __init__(self, data: DataSet) -> None:
        address = data.address_as(Folders)
        self._sharing, self._in_a_row, self._is_one_file = address.sharing, address.folder_files, data.object_bytes > 0
        count = 1 if self._sharing else -(-data.objects // self._in_a_row) if self._in_a_row else data.parts
        ranks = [rank_folder((address.rank + number) % address.ranks) for number in range(count)]
        self.folders = [f"{rank}/{data.namespace}/{number}" for number, rank in enumerate(ranks)]
        # These have the layout.
        self.tops = [f"{rank}/{data.namespace}" for rank in dict.fromkeys(ranks)]
        # Every folder on the way to a file, each after its parent.
        self.lineage = [*dict.fromkeys(ranks), *self.tops, *self.folders]

    def file(self, index: int) -> str:
        if self._sharing and self._is_one_file:
            return f"{self.folders[0]}/shared"
        return f"{self.folders[index // self._in_a_row if self._in_a_row else index % len(self.folders)]}/{index}"
