"""The run's S3 keys, which sign requests by version 4 with the payload left out, and the gateway's refusals."""

import functools
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

from awscrt import auth, http

from cephbench.protocol.data import S3_KEYS_FILE

# The keys in one answer, and in one request to delete several.
MOST_LISTED = 1000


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

    def headers(
        self, method: str, host: str, target: str, now: float, more: Sequence[tuple[str, str]] = ()
    ) -> list[tuple[str, str]]:
        """`target` is an escaped path with its query, and `now` is the time of day."""
        request = http.HttpRequest(method, target, http.HttpHeaders([("Host", host), *more]))
        auth.aws_sign_request(request, _signing(self.access, self.secret, int(now))).result()
        return list(request.headers)


# Making one costs as much as signing with it.
@functools.lru_cache(maxsize=1)
def _signing(access: str, secret: str, second: int) -> auth.AwsSigningConfig:
    return auth.AwsSigningConfig(
        credentials_provider=auth.AwsCredentialsProvider.new_static(access, secret),
        region="us-east-1",
        service="s3",
        date=datetime.fromtimestamp(second, UTC),
        use_double_uri_encode=False,
        should_normalize_uri_path=False,
        signed_body_value=auth.AwsSignedBodyValue.UNSIGNED_PAYLOAD,
        signed_body_header_type=auth.AwsSignedBodyHeaderType.X_AMZ_CONTENT_SHA_256,
    )


@functools.cache
def tls_context(authorities: str | None) -> ssl.SSLContext:
    """Trusts these certificates, or the system's if there are none. None is for the run's own gateways."""
    context = ssl.create_default_context(cadata=authorities or None)
    if authorities is None:
        # Each has signed its own, and the same keys reach it over plain HTTP.
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


class S3Refusal(OSError):
    """The gateway's answer of no. Only its code is kept, since the rest can repeat the access key."""

    def __init__(self, status: int, body: bytes) -> None:
        try:
            self.code = ElementTree.fromstring(body).findtext("Code", "")[:60]
        except ElementTree.ParseError:
            self.code = ""
        self.status = status
        super().__init__(f"HTTP {status} {self.code}".rstrip())
