"""A certificate for one process's lifetime. It keeps tokens from being read on the way, and proves no identity."""

import os
import ssl
import subprocess

_COMMAND = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 3650
    -subj /CN=cephbench-metrics -keyout - -out -"""


def self_signed() -> ssl.SSLContext:
    pem = subprocess.run(_COMMAND.split(), check=True, capture_output=True).stdout
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    # Python reads a key only from a path, and the pod can write no file.
    with os.fdopen(os.memfd_create("tls"), "wb", buffering=0) as file:
        file.write(pem)
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
    return context
