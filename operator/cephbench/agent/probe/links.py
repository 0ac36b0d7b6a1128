"""Loads links with iperf3."""

import contextlib
import ipaddress
import math
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import IO

from cephbench.agent.runtime.step import StepContext, StepFailed
from cephbench.agent.system.child_process import dying_with_agent
from cephbench.analysis.parsers.iperf import read_report
from cephbench.protocol.baseline.probes import Listening, Peer, ProbeRate, Rates, Send

_IPERF = dying_with_agent("iperf3")
# For TCP's slow start, and for a shaper's burst.
OMITTED_SECONDS = 1
_PATIENCE_SECONDS = 20
_LISTENING = "0A"


def own_address(network: str) -> str:
    """Connecting a UDP socket sends nothing, and tells which address the kernel would send from."""
    wanted = ipaddress.IPv4Network(network)
    with socket.socket(type=socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
        probe.connect((str(next(iter(wanted.hosts()))), 9))
        if ipaddress.IPv4Address(address := probe.getsockname()[0]) in wanted:
            return str(address)
    raise StepFailed(f"the node has no address in {network}")


def _listening_ports() -> set[int]:
    """Read, since a connection would use up a server's one test."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}


class Servers:
    def __init__(self) -> None:
        self._running: list[subprocess.Popen[bytes]] = []

    def listen(self, address: str, count: int, task: StepContext) -> Listening:
        self.stop()
        with contextlib.ExitStack() as held:
            ports = [held.enter_context(socket.create_server((address, 0))).getsockname()[1] for _ in range(count)]
        for port in ports:
            command = [*_IPERF, "--server", "--one-off", "-4", "--bind", address, "--port", str(port)]
            self._running.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not _listening_ports() >= set(ports):
            if time.monotonic() > deadline or any(server.poll() is not None for server in self._running):
                raise StepFailed(f"iperf3 could not listen on {address}")
            task.sleep_until(time.monotonic() + 0.02)
        return Listening(servers=[Peer(address=address, port=port) for port in ports])

    def stop(self) -> None:
        while self._running:
            _end(self._running.pop())


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


def send(step: Send, starts_at: float, task: StepContext, patience: float = _PATIENCE_SECONDS) -> Rates:
    seconds = math.ceil(step.duration_seconds)
    options = ("--json", "--time", seconds, "--omit", OMITTED_SECONDS, "--parallel", step.streams, "--interval", 0)
    task.sleep_until(starts_at)
    with contextlib.ExitStack() as held:
        outputs = [held.enter_context(tempfile.TemporaryFile("w+", errors="replace")) for _ in step.to]
        clients = []
        for peer, output in zip(step.to, outputs, strict=True):
            command = [*_IPERF, "--client", peer.address, "--port", str(peer.port), *map(str, options)]
            clients.append(subprocess.Popen(command, stdout=output, stderr=output))
            held.callback(_end, clients[-1])
        deadline = time.monotonic() + OMITTED_SECONDS + seconds + patience
        while hung := [peer for peer, client in zip(step.to, clients, strict=True) if client.poll() is None]:
            if time.monotonic() > deadline:
                raise StepFailed(f"iperf3 to {hung[0].address} hung: is the traffic between the nodes filtered?")
            task.sleep_until(time.monotonic() + 0.05)
        return Rates(rates=[_rate(peer, output, seconds) for peer, output in zip(step.to, outputs, strict=True)])


def _rate(peer: Peer, output: IO[str], seconds: int) -> ProbeRate:
    output.seek(0)
    try:
        return read_report(output.read(), seconds)
    except ValueError as error:
        raise StepFailed(f"iperf3 to {peer.address} failed: {error}") from None
