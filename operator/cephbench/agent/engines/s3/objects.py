"""One client's objects behind a gateway."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from urllib.parse import quote
from xml.etree import ElementTree

from cephbench.agent.engines.base import ErrorCounts
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.payload import Content
from cephbench.agent.engines.s3.http import PIECE_BYTES, Connection
from cephbench.agent.engines.worker_threads import WorkerThreads
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.protocol.data import Buckets, DataSet
from cephbench.protocol.s3 import Keys, S3Refusal

_SET_UP_SECONDS = 50
_TRIES_TO_CREATE = 5
_NOT_FOUND, _CONFLICT = 404, 409
# In a manifest: what the names of one upload's tail objects share.
_TAIL_PREFIX = re.compile(rb"\.[A-Za-z0-9_-]{31}_")


class Objects:
    def __init__(self, cluster: CephConnection, data: DataSet, streams: int) -> None:
        self.faults = ErrorCounts()
        self._data, self._buckets = data, data.address_as(Buckets)
        self._content = Content(data.namespace, PIECE_BYTES, data.compressible_percent)
        self._folder = quote(data.namespace, safe="")
        self.has_tails = data.object_bytes > self._buckets.head_bytes
        self._markers: dict[str, str] = {}
        keys = Keys.beside(cluster.credentials.conf)
        self._connections = [Connection(self._buckets.endpoint, keys) for _ in range(streams)]
        # Only tails are reached without the gateway.
        self._pool = cluster.client.open(data.pool, "") if self.has_tails else None
        self.workers = WorkerThreads(streams, self._interrupt)

    def close(self) -> None:
        self.workers.close()
        # After an abort a thread may still be using these, and is left to them.
        if not self.workers.halted.is_set():
            if self._pool:
                self._pool.close()
            for connection in self._connections:
                connection.close()

    def connect(self, task: StepContext) -> None:
        self.workers.share(self._connections, lambda _, connection: connection.open(), task, _SET_UP_SECONDS)

    def make_buckets(self, task: StepContext) -> None:
        self.workers.share(self._buckets.names, self._make_bucket, task, _SET_UP_SECONDS)

    def head(self, stream: int, method: str, index: int) -> bytes:
        """A load signs its request beforehand, since that takes long enough to show in a latency."""
        length = self._data.object_bytes if method == "PUT" else 0
        return self._connections[stream].head(method, self._target(index), length)

    def put(self, stream: int, index: int, head: bytes = b"") -> None:
        head = head or self.head(stream, "PUT", index)
        self.workers.drain(self._connections[stream].exchange(head, self._pieces(index)))

    def get(self, stream: int, index: int, head: bytes = b"", *, verify: bool) -> bool:
        """Returns whether the object was as written."""
        length, same = 0, True
        for piece in self._connections[stream].exchange(head or self.head(stream, "GET", index)):
            same = same and (not verify or self._content.matches(index, length, piece))
            length += len(piece)
            self.workers.steps += 1
        if length != self._data.object_bytes:
            return self.faults.mismatch(f"object {index} has {length} bytes, not {self._data.object_bytes}")
        return same or self.faults.mismatch(f"object {index} does not hold what was written")

    def drop_tail(self, stream: int, index: int) -> None:
        """Removes all stripes but the first of an object that is to be replaced or deleted. RGW would take hours."""
        if not self._pool:
            return
        marker = self._marker(stream, self._bucket(index))
        manifest = self._pool.attribute(f"{marker}_{self._data.namespace}/{index}", "user.rgw.manifest")
        if manifest is None:
            return
        if not (prefix := _TAIL_PREFIX.search(manifest)):
            raise StepFailed(f"the manifest of object {index} names no tail, so its space cannot be given back")
        for stripe in itertools.count(1):
            if not self._pool.remove(f"{marker}__shadow_{prefix[0].decode()}{stripe}"):
                return

    def remove(self, task: StepContext) -> None:
        workers, found = self.workers, list[int]()
        workers.share(self._buckets.names, lambda stream, name: workers.drain(self._list(stream, name, found)), task)
        workers.share(found, self._delete, task)
        workers.share(self._buckets.names, self._remove_bucket, task)

    def _pieces(self, index: int) -> Iterator[memoryview]:
        size = self._data.object_bytes
        for offset in range(0, size, PIECE_BYTES):
            yield self._content.at(index, offset, min(PIECE_BYTES, size - offset))
            self.workers.steps += 1

    def _bucket(self, index: int) -> str:
        return self._buckets.names[index % len(self._buckets.names)]

    def _target(self, index: int) -> str:
        return f"/{self._bucket(index)}/{self._folder}/{index}"

    def _interrupt(self) -> None:
        for connection in self._connections:
            connection.interrupt()

    def _make_bucket(self, stream: int, bucket: str) -> None:
        where = f"<LocationConstraint>:{self._buckets.placement}</LocationConstraint>"
        body = f"<CreateBucketConfiguration>{where}</CreateBucketConfiguration>".encode()
        # Other clients make the same bucket at the same moment.
        for tries_left in reversed(range(_TRIES_TO_CREATE)):
            try:
                self._connections[stream].call("PUT", f"/{bucket}", body)
                break
            except OSError as error:
                if isinstance(error, S3Refusal) and error.code == "BucketAlreadyOwnedByYou":
                    break
                if not tries_left:
                    raise StepFailed(f"create a bucket: {error}") from None
        if self.has_tails:
            self._marker(stream, bucket)

    def _marker(self, stream: int, bucket: str) -> str:
        """What the names of the bucket's RADOS objects begin with."""
        if bucket not in self._markers:
            stats = self._connections[stream].call("GET", f"/admin/bucket?bucket={bucket}&format=json")
            self._markers[bucket] = json.loads(stats)["marker"]
        return self._markers[bucket]

    def _list(self, stream: int, bucket: str, into: list[int]) -> Iterator[None]:
        """Lists a page of the objects in each turn."""
        after = ""
        with _unless(_NOT_FOUND):
            while True:
                page = self._connections[stream].call("GET", f"/{bucket}?marker={after}&prefix={self._folder}%2F")
                keys = [key.text or "" for key in ElementTree.fromstring(page).iterfind("{*}Contents/{*}Key")]
                if not (indices := [int(key.rpartition("/")[2]) for key in keys]):
                    return
                into.extend(indices)
                after = f"{self._folder}%2F{indices[-1]}"
                yield

    def _delete(self, stream: int, index: int) -> None:
        self.drop_tail(stream, index)
        self._connections[stream].call("DELETE", self._target(index))

    def _remove_bucket(self, stream: int, bucket: str) -> None:
        """A bucket goes with the last client's objects."""
        with _unless(_NOT_FOUND, _CONFLICT):
            self._connections[stream].call("DELETE", f"/{bucket}")


@contextlib.contextmanager
def _unless(*harmless: int) -> Iterator[None]:
    try:
        yield
    except S3Refusal as error:
        if error.status not in harmless:
            raise
