"""Answers that a sound gateway does not give on demand."""

import contextlib
import socket
import ssl
import subprocess
import threading

import pytest

from cephbench.agent.engines.s3.http import Connection
from cephbench.protocol.s3 import Keys, tls_context

KEYS = Keys("THEACCESSKEY", "the-secret-key")


@contextlib.contextmanager
def answered_with(answer):
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server.accept()[0] as peer:
                peer.recv(65536)
                peer.sendall(answer)

        threading.Thread(target=serve, daemon=True).start()
        with contextlib.closing(Connection(f"http://127.0.0.1:{server.getsockname()[1]}", KEYS)) as connection:
            yield connection


def test_a_chunked_answer_is_joined():
    with answered_with(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n") as peer:
        assert peer.call("GET", "/") == b"abc"


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (b"", "the gateway closed the connection"),
        (b"SSH-2.0\r\n\r\n", "the answer is not HTTP"),
        (b"HTTP/1.1 200 OK\r\n\r\nabc", "the answer does not say how long it is"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc", "the gateway closed the connection"),
        (
            b"HTTP/1.1 403 No\r\nContent-Length: 46\r\n\r\n<Error><Code>Denied</Code>THEACCESSKEY</Error>",
            "HTTP 403 Denied",
        ),
        (b"HTTP/1.1 502 No\r\nContent-Length: 12\r\n\r\nTHEACCESSKEY", "HTTP 502"),
    ],
)
def test_a_bad_answer_is_an_error_that_holds_no_key(answer, said):
    with answered_with(answer) as peer, pytest.raises(OSError, match=said) as error:
        peer.call("GET", "/")
    assert str(error.value) == said
    assert repr(KEYS) == "Keys()"


def test_a_query_is_signed_alike_however_it_is_written():
    def signature(query):
        return dict(KEYS.headers("POST", "gateway", f"/bucket/key?{query}", 1.7e9))["Authorization"]

    assert signature("uploads&a=1") == signature("a=1&uploads=") != signature("a=1")


def test_a_certificate_is_trusted_only_by_the_given_authorities(tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    subprocess.run([*request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate], check=True)
    served = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    served.load_cert_chain(certificate, key)
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            for _ in range(2):
                with contextlib.suppress(OSError), served.wrap_socket(server.accept()[0], server_side=True) as peer:
                    peer.recv(65536)
                    peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 50000\r\n\r\n" + bytes(50000))

        threading.Thread(target=serve, daemon=True).start()
        endpoint = f"https://127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(ssl.SSLCertVerificationError):
            Connection(endpoint, KEYS, tls_context("")).call("GET", "/")
        with contextlib.closing(Connection(endpoint, KEYS, tls_context(certificate.read_text()))) as connection:
            assert connection.call("GET", "/") == bytes(50000)
