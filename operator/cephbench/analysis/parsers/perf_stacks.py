"""From what `perf script` prints to a bounded set of stacks, and from those to the share of networking."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from cephbench.analysis.rows import with_finding
from cephbench.api.profiles import ProfileShares
from cephbench.api.status.results import Result
from cephbench.protocol import profiles
from cephbench.protocol.findings import Finding
from cephbench.protocol.profiles import KERNEL_MARK, CpuShareKind, Stack, Stacks
from cephbench.protocol.records import ProfileRecord

# The frames from the thread to the function that was running.
Frames = tuple[str, ...]

SCRIPT_FIELDS = "comm,pid,ip,sym,dso"
RARE = "[rare]"
_HEADER = re.compile(r"\s*(.*?)\s+([0-9]+)\s*")
_FRAME = re.compile(r"\t\s*([0-9a-f]+) (.*?) \(([^()]*)(?: \(deleted\))?\)\s*")
_KERNEL_START, _NO_ADDRESS = 2**63, 2**64 - 1
_ARGUMENTS = re.compile(r"(?<!operator)<[^<>]*>|(?<!operator)\((?!anonymous namespace)[^()]*\)( const)?")
_MESSENGER_THREADS = ("msgr-worker", "rdma-polling")
_KERNEL_NETWORK = re.compile(
    r"_*(sys_(send|recv)(m?msg|to|from)|sock_(sendmsg|recvmsg|read_iter|write_iter)|net_[rt]x_action|dev_queue_xmit"
    r"|(tcp|udp|ip|ip6|ipv6|inet|inet6|napi|netif|skb|ib|rdma|rxe)_)"
)


def _frame(address: int, symbol: str, file: str) -> str:
    """A frame with no name goes by its file, in brackets."""
    mark = KERNEL_MARK if address >= _KERNEL_START else ""
    if symbol == "[unknown]":
        return f"[{file.rpartition('/')[2].strip('[]')[: profiles.MAX_NAME // 2]}]{mark}"
    # The arguments of templates and functions would make most names too long to read.
    while (shorter := _ARGUMENTS.sub("", symbol)) != symbol:
        symbol = shorter
    return (symbol.strip()[: profiles.MAX_NAME - len(KERNEL_MARK)] or "[unknown]") + mark


def is_unresolved(frame: str) -> bool:
    return frame.startswith("[") and frame != RARE


def read_samples(lines: Iterable[str]) -> Iterator[tuple[int, Frames]]:
    """Yields each sample with its process. Threads that differ only in their numbers count as one."""
    process, thread, frames = 0, "", list[str]()
    for line in chain(lines, [""]):
        if found := _FRAME.fullmatch(line):
            address = int(found[1], 16)
            frame = _frame(address, found[2], found[3])
            if address != _NO_ADDRESS and not (is_unresolved(frame) and frames[-1:] == [frame]):
                frames.append(frame)
            continue
        if thread:
            yield process, (thread, *reversed(frames[: profiles.MAX_DEPTH - 1] or ["[unknown]"]))
        header = _HEADER.fullmatch(line)
        process, thread = (int(header[2]), header[1][:32].rstrip("0123456789-_:") or "thread") if header else (0, "")
        frames = []


def is_messenger(thread: str) -> bool:
    return thread.startswith(_MESSENGER_THREADS)


def part_of(frames: Frames) -> CpuShareKind:
    if any(frame.endswith(KERNEL_MARK) and _KERNEL_NETWORK.match(frame) for frame in frames[1:]):
        return "kernelNetwork"
    return "messenger" if is_messenger(frames[0]) else "other"


def bounded(counts: Mapping[Frames, int]) -> Stacks:
    """Cuts the rarest stacks short until all fit a record. That changes no share."""
    through: Counter[Frames] = Counter()
    for frames, samples in counts.items():
        through.update({frames[:depth]: samples for depth in range(1, len(frames) + 1)})
    parts = {frames: part_of(frames) for frames in counts}
    unresolved = sum(samples for frames, samples in counts.items() if is_unresolved(frames[-1]))
    fewest = 1
    while True:
        kept: Counter[tuple[Frames, CpuShareKind]] = Counter()
        for frames, samples in counts.items():
            cut = next((depth for depth in range(len(frames)) if through[frames[: depth + 1]] < fewest), None)
            kept[frames if cut is None else (*frames[:cut], RARE), parts[frames]] += samples
        if stacks := _packed(kept, unresolved):
            return stacks
        fewest += 1 + fewest // 2


def _packed(kept: Mapping[tuple[Frames, CpuShareKind], int], unresolved: int) -> Stacks | None:
    names = sorted({frame for frames, _ in kept for frame in frames})
    if len(kept) > profiles.MAX_STACKS or len(names) > profiles.MAX_STACKS:
        return None
    index = {name: number for number, name in enumerate(names)}
    stacks = [
        Stack(frames=[index[frame] for frame in frames], samples=samples, part=part)
        for (frames, part), samples in sorted(kept.items())
    ]
    packed = Stacks(names=names, stacks=stacks, unresolved_samples=unresolved)
    return packed if len(packed.model_dump_json().encode()) <= profiles.MAX_STACK_BYTES else None


def unpacked(stacks: Stacks) -> Iterator[tuple[Frames, Stack]]:
    return ((tuple(stacks.names[frame] for frame in stack.frames), stack) for stack in stacks.stacks)


def folded(stacks: Stacks) -> str:
    """The text that flamegraph.pl, speedscope and their like read."""
    counts: Counter[str] = Counter()
    for frames, stack in unpacked(stacks):
        counts[";".join(" ".join(frame.replace(";", ":").split()) for frame in frames)] += stack.samples
    return "".join(f"{line} {samples}\n" for line, samples in counts.items())


def shares(record: ProfileRecord) -> ProfileShares | None:
    stacks = record.stacks
    if not stacks or (total := stacks.samples) < profiles.FEWEST_SAMPLES:
        return None
    by_part: Counter[CpuShareKind] = Counter()
    for stack in stacks.stacks:
        by_part[stack.part] += stack.samples
    return ProfileShares(
        daemon=record.daemon,
        node=record.node,
        samples=total,
        network_share=round(1 - by_part["other"] / total, 4),
        kernel_network_share=round(by_part["kernelNetwork"] / total, 4),
        messenger_share=round(by_part["messenger"] / total, 4),
        unresolved_share=round(stacks.unresolved_samples / total, 4),
    )


def with_profile(row: Result, record: ProfileRecord) -> Result:
    if found := shares(record):
        return row.replace(profile=found)
    samples = record.stacks.samples if record.stacks else 0
    few = f"{record.daemon} was on a CPU for {samples} samples, and a profile needs {profiles.FEWEST_SAMPLES}"
    return with_finding(row, Finding.PROFILE_FAILED, record.problem or few)
