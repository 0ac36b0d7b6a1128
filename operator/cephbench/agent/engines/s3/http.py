"""One kept-alive connection to a gateway. The standard library's client costs several times as much for a request."""

import contextlib
import re
import socket
import ssl
import struct
import time
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from cephbench.librados.client import OP_TIMEOUT_SECONDS
from cephbench.protocol.s3 import Keys, S3Refusal

PIECE_BYTES = 2**20
_CONNECT_SECONDS = 10
_LONGEST_HEAD_BYTES = 16384
# Gateways drop a connection that is idle for about a minute.
_STALE_SECONDS = 30
_STATUS = re.compile(rb"HTTP/1\.[01] (\d{3})")
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)")
_CHUNK = re.compile(rb"([0-9a-fA-F]+)\r\n")


class Connection:
    """A connection that is made anew after an error."""

    def __init__(self, endpoint: str, keys: Keys, tls: ssl.SSLContext | None = None) -> None:
        self._address = urlsplit(endpoint)
        self._keys, self._tls = keys, tls
        # The head of the last answer, in lower case.
        self._answer = b""
        self._socket: socket.socket | None = None
        self._used_at = 0.0
        self._buffer: memoryview | None = None
        # What has been received and not yet used.
        self._ahead = b""

    def open(self) -> socket.socket:
        now = time.monotonic()
        if now - self._used_at > _STALE_SECONDS:
            self.close()
        self._used_at = now
        if self._socket is None:
            self._socket = self._connect()
        return self._socket

    def _connect(self) -> socket.socket:
        host, port = self._address.hostname, self._address.port or (443 if self._tls else 80)
        made = socket.create_connection((host, port), _CONNECT_SECONDS)
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            made = self._tls.wrap_socket(made, server_hostname=host)
            # Python's TLS would try again after each of the kernel's timeouts.
            made.settimeout(OP_TIMEOUT_SECONDS)
            return made
        # The kernel's timeouts: with Python's, every call is two.
        made.settimeout(None)
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            made.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", OP_TIMEOUT_SECONDS, 0))
        return made

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._ahead = None, b""

    def interrupt(self) -> None:
        """Another thread calls this to end a request that hangs."""
        if current := self._socket:
            with contextlib.suppress(OSError):
                # A TLS socket's own method would leave the other thread to go on in plain text.
                socket.socket.shutdown(current, socket.SHUT_RDWR)

    def head(self, method: str, target: str, length: int = 0, span: range | None = None) -> bytes:
        """A signed request, up to its body. `span` asks for those bytes alone."""
        more = [("Range", f"bytes={span.start}-{span.stop - 1}")] if span else []
        headers = self._keys.headers(method, self._address.netloc, target, time.time(), more)
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers])
        return f"{method} {target} HTTP/1.1\r\n{lines}Content-Length: {length}\r\n\r\n".encode()

    def call(self, method: str, target: str, body: bytes = b"") -> bytes:
        return self.answer_to(self.head(method, target, len(body)), body)

    def answer_to(self, head: bytes, body: bytes = b"") -> bytes:
        return b"".join(map(bytes, self.exchange(head, [memoryview(body)] if body else ())))

    def header(self, name: str) -> str:
        """Of the last answer. Names and values are in lower case."""
        return self._answer.partition(f"\r\n{name}:".encode())[2].partition(b"\r")[0].strip().decode("latin-1")

    def exchange(self, head: bytes, pieces: Iterable[memoryview] = ()) -> Iterator[memoryview]:
        """The answer's body, in pieces that last until the next. A refusal raises S3Refusal."""
        reusable = False
        try:
            peer = self.open()
            peer.sendall(head, socket.MSG_MORE if pieces and not self._tls else 0)
            for piece in pieces:
                peer.sendall(piece)
            answer = self._until(peer, b"\r\n\r\n")
            if not (status := _STATUS.match(answer)):
                raise OSError("the answer is not HTTP")
            code, answer = int(status[1]), answer.lower()
            self._answer = answer
            body = iter(()) if code == 204 or head.startswith(b"HEAD") else self._body(peer, answer)
            if code not in (200, 204, 206):
                raise S3Refusal(code, b"".join(map(bytes, body)))
            yield from body
            reusable = b"\r\nconnection: close" not in answer
        finally:
            if not reusable:
                self.close()

    def _body(self, peer: socket.socket, head: bytes) -> Iterator[memoryview]:
        if length := _LENGTH.search(head):
            yield from self._exactly(peer, int(length[1]))
            return
        if b"\r\ntransfer-encoding: chunked" not in head:
            raise OSError("the answer does not say how long it is")
        size = 1
        while size:
            if not (chunk := _CHUNK.fullmatch(self._until(peer, b"\r\n"))):
                raise OSError("the answer is not HTTP")
            size = int(chunk[1], 16)
            yield from self._exactly(peer, size)
            self._until(peer, b"\r\n")

    def _until(self, peer: socket.socket, end: bytes) -> bytes:
        while end not in self._ahead:
            if len(self._ahead) > _LONGEST_HEAD_BYTES:
                raise OSError("the answer is not HTTP")
            if not (more := peer.recv(_LONGEST_HEAD_BYTES)):
                raise OSError("the gateway closed the connection")
            self._ahead += more
        taken, _, self._ahead = self._ahead.partition(end)
        return taken + end

    def _exactly(self, peer: socket.socket, length: int) -> Iterator[memoryview]:
        if taken := self._ahead[:length]:
            self._ahead = self._ahead[length:]
            length -= len(taken)
            yield memoryview(taken)
        while length:
            if self._buffer is None or len(self._buffer) < min(length, PIECE_BYTES):
                self._buffer = memoryview(bytearray(min(length, PIECE_BYTES)))
            piece, filled = self._buffer[: min(length, PIECE_BYTES)], 0
            while filled < len(piece):
                if not (got := peer.recv_into(piece[filled:], 0, 0 if self._tls else socket.MSG_WAITALL)):
                    raise OSError("the gateway closed the connection")
                filled += got
            length -= filled
            yield piece
