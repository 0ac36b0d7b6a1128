"""One client's objects behind a gateway."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from cephbench.agent.engines.base import ErrorCounts
from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.payload import Content
from cephbench.agent.engines.s3.choice import ObjectSizes
from cephbench.agent.engines.s3.http import PIECE_BYTES, Connection
from cephbench.agent.engines.s3.tails import Tails
from cephbench.agent.engines.worker_threads import WorkerThreads
from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.protocol.data import Buckets, DataSet
from cephbench.protocol.s3 import MOST_LISTED, Keys, S3Refusal, tls_context

_SET_UP_SECONDS = 50
_TRIES_TO_CREATE = 5
_NOT_FOUND, _CONFLICT = 404, 409
# An XML parser would cost a client more than the listing costs the gateway.
_LISTED_INDEX = re.compile(rb"/(\d+)</Key>")
_UPLOAD_ID = re.compile(rb"<UploadId>([^<]+)</UploadId>")


class Objects:
    def __init__(self, cluster: CephConnection, data: DataSet, streams: Sequence[int]) -> None:
        """`streams` are this process's among those of the client, which are dealt over the gateways."""
        self.faults, self.sizes = ErrorCounts(), ObjectSizes(data)
        self._data, self._buckets = data, data.address_as(Buckets)
        self._content = Content(data.namespace, PIECE_BYTES, data.compressible_percent)
        self._folder = quote(data.namespace, safe="")
        keys, endpoints = Keys.beside(cluster.credentials.conf), self._buckets.endpoints
        tls = tls_context(self._buckets.authorities) if endpoints[0].startswith("https:") else None
        self._connections = [Connection(endpoints[stream % len(endpoints)], keys, tls) for stream in streams]
        # Only tails are reached without the gateway.
        self._tails = Tails(cluster, data.pool) if any(map(self._leaves_tail, self.sizes.shares)) else None
        self.workers = WorkerThreads(len(streams), self._interrupt)

    def close(self) -> None:
        self.workers.close()
        # After an abort a thread may still be using these, and is left to them.
        if not self.workers.halted.is_set():
            if self._tails:
                self._tails.close()
            for connection in self._connections:
                connection.close()

    def connect(self, task: StepContext) -> None:
        self.workers.share(self._connections, lambda _, connection: connection.open(), task, _SET_UP_SECONDS)

    def make_buckets(self, task: StepContext) -> None:
        self.workers.share(self._buckets.names, self._make_bucket, task, _SET_UP_SECONDS)

    def head(self, stream: int, method: str, index: int, span: range | None = None) -> bytes:
        """A load signs its request beforehand, since that takes long enough to show in a latency."""
        connection, size = self._connections[stream], self.sizes.of(index)
        if method == "PUT" and self._parts(size):
            return connection.head("POST", f"{self._target(index)}?uploads")
        return connection.head(method, self._target(index), size if method == "PUT" else 0, span)

    def put(self, stream: int, index: int, head: bytes = b"") -> None:
        connection, size = self._connections[stream], self.sizes.of(index)
        head = head or self.head(stream, "PUT", index)
        if self._parts(size):
            self._upload_parts(connection, index, connection.answer_to(head))
        else:
            self.workers.drain(connection.exchange(head, self._pieces(index, range(size))))

    def get(self, stream: int, index: int, head: bytes = b"", span: range | None = None, *, verify: bool) -> bool:
        """Returns whether the object, or that span of it, was as written."""
        wanted, length, same = span or range(self.sizes.of(index)), 0, True
        for piece in self._connections[stream].exchange(head or self.head(stream, "GET", index, span)):
            same = same and (not verify or self._content.matches(index, wanted.start + length, piece))
            length += len(piece)
            self.workers.steps += 1
        if length != len(wanted):
            return self.faults.mismatch(f"object {index} gave {length} bytes, not {len(wanted)}")
        return same or self.faults.mismatch(f"object {index} does not hold what was written")

    def stat(self, stream: int, index: int, head: bytes) -> bool:
        connection, size = self._connections[stream], self.sizes.of(index)
        connection.answer_to(head)
        length = connection.header("content-length")
        return length == str(size) or self.faults.mismatch(f"object {index} has {length[:20]} bytes, not {size}")

    def delete(self, stream: int, index: int, head: bytes = b"") -> None:
        self._connections[stream].answer_to(head or self.head(stream, "DELETE", index))

    def listing_head(self, stream: int, bucket: str, first: int, count: int) -> bytes:
        after = f"&start-after={self._folder}%2F{_name(first - 1)}" if first else ""
        target = f"/{bucket}?list-type=2&max-keys={count}&prefix={self._folder}%2F{after}"
        return self._connections[stream].head("GET", target)

    def listed(self, stream: int, bucket: str, first: int, count: int, head: bytes = b"") -> list[int]:
        """So many of the objects in a bucket, from the index `first` on. A gateway may give fewer than it is asked."""
        found: list[int] = []
        while True:
            head = head or self.listing_head(stream, bucket, first, count - len(found))
            page = self._connections[stream].answer_to(head)
            found += (indices := list(map(int, _LISTED_INDEX.findall(page))))
            self.workers.steps += 1
            if len(found) >= count or not indices or b"<IsTruncated>true<" not in page:
                return found
            head, first = b"", found[-1] + 1

    def bucket(self, index: int) -> str:
        # Every bucket gets every size.
        return self._buckets.names[sum(divmod(index, len(self.sizes.round))) % len(self._buckets.names)]

    def in_parts(self, index: int) -> bool:
        return self._parts(self.sizes.of(index)) > 0

    def has_tail(self, index: int) -> bool:
        """Whether it has one that the client is to remove."""
        return self._leaves_tail(self.sizes.of(index))

    def drop_tail(self, stream: int, index: int) -> None:
        if self._tails and self.has_tail(index):
            key, parts = f"{self._data.namespace}/{_name(index)}", self._parts(self.sizes.of(index))
            self._tails.drop(self._connections[stream], self.bucket(index), key, parts)

    def remove(self, task: StepContext) -> None:
        found = list[int]()

        def find(stream: int, bucket: str) -> None:
            with _unless(_NOT_FOUND):
                first = 0
                while page := self.listed(stream, bucket, first, MOST_LISTED):
                    found.extend(page)
                    first = page[-1] + 1

        def remove_one(stream: int, index: int) -> None:
            self.drop_tail(stream, index)
            self.delete(stream, index)

        self.workers.share(self._buckets.names, find, task)
        self.workers.share(found, remove_one, task)
        self.workers.share(self._buckets.names, self._remove_bucket, task)

    def _parts(self, size: int) -> int:
        """0 for an object that is put whole."""
        part = self._buckets.part_bytes
        return math.ceil(size / part) if part and size > part else 0

    def _leaves_tail(self, size: int) -> bool:
        head = self._buckets.head_bytes
        return head is not None and (size > head or self._parts(size) > 0)

    def _upload_parts(self, connection: Connection, index: int, begun: bytes) -> None:
        if not (upload := _UPLOAD_ID.search(begun)):
            raise OSError("the gateway named no upload")
        assert self._buckets.part_bytes
        target = f"{self._target(index)}?uploadId={quote(upload[1], safe='')}"
        whole, step, parts = range(self.sizes.of(index)), self._buckets.part_bytes, ""
        for number, start in enumerate(whole[::step], 1):
            span = whole[start : start + step]
            head = connection.head("PUT", f"{target}&partNumber={number}", len(span))
            self.workers.drain(connection.exchange(head, self._pieces(index, span)))
            parts += f"<Part><PartNumber>{number}</PartNumber><ETag>{connection.header('etag')}</ETag></Part>"
        done = connection.call("POST", target, f"<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>".encode())
        # This request can fail after its status has been sent.
        if b"<CompleteMultipartUploadResult" not in done:
            raise S3Refusal(200, done)

    def _pieces(self, index: int, span: range) -> Iterator[memoryview]:
        for offset in span[::PIECE_BYTES]:
            yield self._content.at(index, offset, min(PIECE_BYTES, span.stop - offset))
            self.workers.steps += 1

    def _target(self, index: int) -> str:
        return f"/{self.bucket(index)}/{self._folder}/{_name(index)}"

    def _interrupt(self) -> None:
        for connection in self._connections:
            connection.interrupt()

    def _make_bucket(self, stream: int, bucket: str) -> None:
        where = f"<LocationConstraint>:{self._buckets.placement}</LocationConstraint>"
        body = f"<CreateBucketConfiguration>{where}</CreateBucketConfiguration>" if self._buckets.placement else ""
        # Other clients make the same bucket at the same moment.
        for tries_left in reversed(range(_TRIES_TO_CREATE)):
            try:
                self._connections[stream].call("PUT", f"/{bucket}", body.encode())
                break
            except OSError as error:
                if isinstance(error, S3Refusal) and error.code == "BucketAlreadyOwnedByYou":
                    break
                if not tries_left:
                    raise StepFailed(f"create a bucket: {error}") from None
        if self._tails:
            self._tails.marker(self._connections[stream], bucket)

    def _remove_bucket(self, stream: int, bucket: str) -> None:
        """A bucket goes with the last client's objects."""
        with _unless(_NOT_FOUND, _CONFLICT):
            self._connections[stream].call("DELETE", f"/{bucket}")


def _name(index: int) -> str:
    """Listings then go in the order of the indices."""
    return f"{index:010}"


@contextlib.contextmanager
def _unless(*harmless: int) -> Iterator[None]:
    try:
        yield
    except S3Refusal as error:
        if error.status not in harmless:
            raise
