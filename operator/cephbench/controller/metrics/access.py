"""Who may read /metrics. The API server decides, as it does for an operator that is built on controller-runtime."""

import asyncio
import hashlib
import ipaddress
import logging
import os
import ssl
import subprocess
import time
from collections.abc import Callable
from http import HTTPStatus

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from cephbench.kube.client import ApiError, Kube

logger = logging.getLogger(__name__)
PATH = "/metrics"
_ALLOWED_SECONDS, _DENIED_SECONDS = 60, 10
_MOST_REMEMBERED = 1000
# Any pod can ask, and the passes share the connections to the API server.
_REVIEWS_AT_ONCE = 4
_ADVICE = {
    HTTPStatus.UNAUTHORIZED: "send a bearer token that Kubernetes accepts, over HTTPS",
    HTTPStatus.FORBIDDEN: "bind the ClusterRole cephbench-metrics-reader to this token's account",
    HTTPStatus.SERVICE_UNAVAILABLE: "the API server could not review the token",
}
_MAKE_CERTIFICATE = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 3650
    -subj /CN=cephbench-metrics -keyout - -out -"""


def self_signed() -> ssl.SSLContext:
    """A certificate for one process's lifetime. It keeps tokens from being read on the way, and proves no identity."""
    pem = subprocess.run(_MAKE_CERTIFICATE.split(), check=True, capture_output=True).stdout
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    # Python reads a key only from a path, and the pod can write no file.
    with os.fdopen(os.memfd_create("tls"), "wb", buffering=0) as file:
        file.write(pem)
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
    return context


def _is_private(request: web.Request) -> bool:
    """Whether a token reaches us unseen. `kubectl port-forward` comes from loopback."""
    return request.secure or bool(request.remote and ipaddress.ip_address(request.remote).is_loopback)


class Access:
    def __init__(self, kube: Kube, clock: Callable[[], float] = time.monotonic) -> None:
        self._kube = kube
        self._clock = clock
        # The answer for each token's hash, and until when it holds.
        self._answers: dict[bytes, tuple[HTTPStatus, float]] = {}
        self._reviewing = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    def guarded(self, handler: Handler) -> Handler:
        async def checked(request: web.Request) -> web.StreamResponse:
            scheme, _, token = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
            usable = scheme.lower() == "bearer" and token and token.isascii() and _is_private(request)
            status = await self.answer(token) if usable else HTTPStatus.UNAUTHORIZED
            if status == HTTPStatus.OK:
                return await handler(request)
            challenge = {hdrs.WWW_AUTHENTICATE: "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None
            return web.Response(status=status, text=_ADVICE[status], headers=challenge)

        return checked

    async def answer(self, token: str) -> HTTPStatus:
        key = hashlib.sha256(token.encode()).digest()
        if (known := self._answers.get(key)) and self._clock() < known[1]:
            return known[0]
        try:
            async with self._reviewing:
                status = await self._review(token)
        except ApiError as error:
            logger.warning("a token for %s could not be reviewed: %s", PATH, error)
            return HTTPStatus.SERVICE_UNAVAILABLE
        if len(self._answers) >= _MOST_REMEMBERED:
            del self._answers[min(self._answers, key=lambda each: self._answers[each][1])]
        self._answers[key] = status, self._clock() + (_ALLOWED_SECONDS if status == HTTPStatus.OK else _DENIED_SECONDS)
        return status

    async def _review(self, token: str) -> HTTPStatus:
        caller = await self._kube.review("authentication", "TokenReview", {"token": token})
        if not caller.get("authenticated"):
            return HTTPStatus.UNAUTHORIZED
        user = caller["user"]
        who = {"user": user.get("username")} | {name: user.get(name) for name in ("uid", "groups", "extra")}
        what = {"nonResourceAttributes": {"path": PATH, "verb": "get"}}
        rights = await self._kube.review("authorization", "SubjectAccessReview", who | what)
        return HTTPStatus.OK if rights.get("allowed") else HTTPStatus.FORBIDDEN
