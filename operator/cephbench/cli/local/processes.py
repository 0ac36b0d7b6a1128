"""A temporary folder and the processes that work in it. Neither outlives the command."""

import asyncio
import contextlib
import errno
import itertools
import mmap
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cephbench.api.text import quoted
from cephbench.cli.local import keeper

_COMMAND_SECONDS = 120
# After a crash Ceph dumps 10,000 lines, and the cause comes before them.
_MOST_READ_BYTES = 2**23
# These ports lie below those that the kernel hands to connections, which could take one before its daemon is up.
_PORTS = itertools.cycle(random.sample(range(10_000, 32_000), 2000))


class ProcessFailed(Exception):
    pass


def free_port() -> int:
    while True:
        port = next(_PORTS)
        with socket.socket() as listener:
            try:
                listener.bind(("127.0.0.1", port))
                return port
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise


class Processes:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Each has a log, which it shares with the commands that have prepared it.
        self.names: list[str] = []
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        # CEPH_ARGS, CEPH_CONF and the like could point a daemon or a client at another cluster.
        env = {name: value for name, value in os.environ.items() if not name.startswith(("CEPH_", "RBD_"))}
        env |= {keeper.MARK: str(folder), "TMPDIR": str(folder), "CEPH_CONF": str(folder / "client.conf")}
        if search := env.get("PYTHONPATH"):
            env["PYTHONPATH"] = os.pathsep.join(str(Path(entry).resolve()) for entry in search.split(os.pathsep))
        self._for_cephbench = env
        # The manager and the ceph command need the distribution's Python, and would find a virtual one first.
        path = env.get("PATH", os.defpath).split(os.pathsep)
        system = os.pathsep.join(entry for entry in path if not (Path(entry).parent / "pyvenv.cfg").exists())
        self._for_ceph = {name: value for name, value in env.items() if not name.startswith("PYTHON")}
        self._for_ceph |= {"PATH": system, "PYTHONDONTWRITEBYTECODE": "1"}

    def _spawn(self, name: str, command: Sequence[object], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        self.names += [name] * (name not in self.names)
        with (self.folder / f"{name}.out").open("ab") as output:
            # It gets a session of its own, so that Ctrl-C reaches only the command.
            return subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self.folder,
                env=env,
                start_new_session=True,
            )

    def start(self, name: str, *command: object, env: Mapping[str, str] | None = None) -> None:
        self.running[name] = self._spawn(name, command, {**self._for_ceph, **(env or {})})

    def start_own(self, name: str, program: str, *arguments: object) -> None:
        command = (sys.executable, "-m", f"cephbench.{program}", *arguments)
        self.running[name] = self._spawn(name, command, self._for_cephbench)

    async def run(self, name: str, *command: object) -> None:
        process = self._spawn(name, command, self._for_ceph)
        try:
            async with asyncio.timeout(_COMMAND_SECONDS):
                while process.poll() is None:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
        except TimeoutError:
            raise ProcessFailed(f"{command[0]} took over {_COMMAND_SECONDS} s{self.exit_message(name)}") from None
        finally:
            process.kill()
            process.wait()
        if process.returncode:
            raise ProcessFailed(f"{command[0]} {how_it_ended(process.returncode)}{self.exit_message(name)}")

    def last_output(self, name: str) -> tuple[bytes, bool]:
        """Its last whole lines, and whether there were more before them."""
        with (self.folder / f"{name}.out").open("rb") as output:
            start = output.seek(max(output.seek(0, os.SEEK_END) - _MOST_READ_BYTES, 0))
            data = output.read(_MOST_READ_BYTES)
        return data.partition(b"\n")[2] if start else data, bool(start)

    def trim_output(self) -> None:
        """Frees all but the end of each log, which at a high debug level would fill the memory."""
        for name in self.names:
            with contextlib.suppress(OSError), (self.folder / f"{name}.out").open("r+b") as output:
                found = os.fstat(output.fileno())
                if min(found.st_blocks * 512, found.st_size) > 2 * _MOST_READ_BYTES:
                    old = found.st_size - _MOST_READ_BYTES
                    with mmap.mmap(output.fileno(), old - old % mmap.PAGESIZE) as mapped:
                        mapped.madvise(mmap.MADV_REMOVE)

    def exit_message(self, name: str) -> str:
        return quoted(self.last_output(name)[0].decode(errors="replace")) or " and said nothing"

    def ended(self) -> dict[str, int]:
        return {name: code for name, process in self.running.items() if (code := process.poll()) is not None}


def how_it_ended(code: int) -> str:
    names = {-each.value: each.name for each in signal.Signals}
    return f"was ended by {names[code]}" if code in names else f"exited with {code}"


@contextlib.contextmanager
def scratch(parent: Path) -> Iterator[Processes]:
    processes = Processes(Path(tempfile.mkdtemp(prefix="cephbench-", dir=parent)).resolve())
    command = [sys.executable, "-I", keeper.__file__, str(processes.folder)]
    try:
        # Leaving closes its stdin and waits for it.
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True):
            yield processes
    finally:
        for process in processes.running.values():
            process.kill()
            process.wait()
