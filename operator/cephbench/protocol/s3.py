"""Signs S3 requests, by version 4 and with the payload left out."""

import functools
import hashlib
import hmac
import re
from dataclasses import dataclass, field
from pathlib import Path

from cephbench.protocol.data import S3_KEYS_FILE

_SIGNED = "host;x-amz-content-sha256;x-amz-date"
_UNSIGNED_PAYLOAD = "UNSIGNED-PAYLOAD"
TIME_FORMAT = "%Y%m%dT%H%M%SZ"


@dataclass(frozen=True)
class Keys:
    access: str = field(repr=False)
    secret: str = field(repr=False)

    @classmethod
    def beside(cls, conf: Path) -> "Keys":
        words = conf.with_name(S3_KEYS_FILE).read_text().split()
        if len(words) != 2:
            raise OSError(f"{S3_KEYS_FILE} must hold an access key and a secret key, a line each")
        return cls(*words)

    def headers(self, method: str, host: str, target: str, stamp: str) -> dict[str, str]:
        """`target` is an escaped path, and any query in the order of its names. `stamp` is in TIME_FORMAT."""
        path, _, query = target.partition("?")
        scope = f"{stamp[:8]}/us-east-1/s3/aws4_request"
        request = (
            f"{method}\n{path}\n{query}\nhost:{host}\nx-amz-content-sha256:{_UNSIGNED_PAYLOAD}\nx-amz-date:{stamp}\n\n"
            f"{_SIGNED}\n{_UNSIGNED_PAYLOAD}"
        )
        text = f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
        signature = hmac.new(_signing_key(self.secret, scope), text.encode(), "sha256").hexdigest()
        proof = f"Credential={self.access}/{scope}, SignedHeaders={_SIGNED}, Signature={signature}"
        return {
            "Host": host,
            "x-amz-content-sha256": _UNSIGNED_PAYLOAD,
            "x-amz-date": stamp,
            "Authorization": f"AWS4-HMAC-SHA256 {proof}",
        }


@functools.lru_cache(maxsize=2)
def _signing_key(secret: str, scope: str) -> bytes:
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key


def refusal(status: int, body: bytes) -> str:
    """Only the code: the rest of an error can repeat the access key."""
    code = re.search(rb"<Code>([A-Za-z]{1,60})</Code>", body)
    return f"HTTP {status} {code[1].decode()}" if code else f"HTTP {status}"
