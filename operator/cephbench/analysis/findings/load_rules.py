"""What is doubtful about the work that a trial's clients counted."""

from collections.abc import Callable, Iterable

from cephbench.analysis.findings import (
    cache_rules,
    cluster_rules,
    compression_rules,
    cpu_rules,
    image_rules,
    write_rules,
)
from cephbench.analysis.findings.inputs import FindingInputs, Rule
from cephbench.analysis.measure import stability
from cephbench.analysis.measure.window import Window, total_by_operation, total_flushes
from cephbench.api.text import shortened
from cephbench.api.units import MIB, format_size
from cephbench.api.words.figures import counted
from cephbench.protocol.findings import MAX_EVIDENCE_LENGTH, Finding
from cephbench.protocol.samples import Counted, Logged, Sample
from cephbench.workloads.registry import KINDS

COUNTER_TOLERANCE = 0.02
LATE_START_SECONDS = 0.02
# A client that misses more of the window than this share did not share it.
MISSED_WINDOW_SHARE = 0.01
DEPTH_SHARE = 0.9
_STARVED_SHARE = 0.05
REACHED_SHARE = 0.97
_MIX_POINTS = 2
# The operations in flight that keep one OSD busy: a spindle, or with large operations any; and flash with small ones.
_ENOUGH_FOR_AN_OSD, _ENOUGH_SMALL_ONES, _LARGE_BYTES = 2, 8, MIB
_LIMITS = (
    Finding.CLIENT_BOUND,
    Finding.GATEWAY_BOUND,
    Finding.MDS_BOUND,
    Finding.OSD_CPU_BOUND,
    Finding.HOST_CPU_BOUND,
    Finding.CPU_THROTTLED,
    Finding.NETWORK_BOUND,
)


def missed_seconds(window: Window, sample: Sample) -> float | None:
    """By how much a client that counts for itself missed the window's opening, if by enough to matter."""
    late = sample.started_at - window.opens_at
    matters = late > max(LATE_START_SECONDS, MISSED_WINDOW_SHARE * window.seconds)
    return late if matters and isinstance(sample.progress, Counted) else None


def findings(trial: FindingInputs) -> dict[Finding, str]:
    said = {finding: rule(trial) for finding, rule in _RULES.items()} | dict(trial.observed.events)
    if not any(said.get(finding) for finding in _LIMITS):
        said[Finding.UNDERLOADED] = _underloaded(trial)
    return {finding: shortened(text, MAX_EVIDENCE_LENGTH) for finding in Finding if (text := said.get(finding))}


def voiding(trial: FindingInputs, raised: Iterable[Finding]) -> list[Finding]:
    """The findings that void this row, though they do not void every row."""
    return [finding for finding in raised if finding in VOIDS and VOIDS[finding](trial)]


def _io_errors(trial: FindingInputs) -> str | None:
    failed = sum(sample.failed_ops for sample in trial.samples)
    return f"{counted(failed, 'operation')} failed; first: {trial.first_error}" if failed else None


def _mismatches(trial: FindingInputs) -> str | None:
    wrong = sum(sample.mismatches for sample in trial.samples)
    return f"{wrong} reads brought wrong data; first: {trial.first_error}" if wrong else None


def _miscount(trial: FindingInputs, sign: int) -> str | None:
    cephs, clients, unit = trial.served.bytes, trial.client_bytes, "bytes"
    if cephs is None:
        cephs, clients, unit = trial.served.ops, trial.client_ops, "operations"
    # Operations are sent again when an OSD goes down, and then counted twice or not at all.
    if cephs is None or (trial.point.fault and trial.point.fault.osd_down):
        return None
    # A client's cache takes work from Ceph, and copies add to it.
    if trial.point.key.client_absorbs if sign < 0 else trial.point.key.copies_on_write:
        return None
    apart = sign * (cephs - clients) > COUNTER_TOLERANCE * clients
    return f"Ceph counted {cephs} {unit}, and the clients {clients}." if apart else None


def _no_operations(trial: FindingInputs) -> str | None:
    return None if any(trial.work.ops) else f"Nothing ended in {trial.work.seconds:g} s."


def _size_rounded(trial: FindingInputs) -> str | None:
    asked = trial.point.key.op_bytes
    used = {sample.progress.op_bytes for sample in trial.samples if isinstance(sample.progress, Logged)} - {asked}
    return f"Operations had {max(used)} bytes, not {asked}." if used else None


def _late_start(trial: FindingInputs) -> str | None:
    # A tool's window is moved to where all had started, so its slow start does no harm.
    late = trial.start_skew_seconds > LATE_START_SECONDS and isinstance(trial.samples[0].progress, Counted)
    return f"The clients started {trial.start_skew_seconds * 1e3:.0f} ms apart." if late else None


def _short_window(trial: FindingInputs) -> str | None:
    seconds, asked = trial.work.seconds, trial.point.duration_seconds
    return f"The window was {seconds:.2f} s of {asked:g} s." if seconds < 0.99 * asked else None


def _depth_not_reached(trial: FindingInputs) -> str | None:
    key = trial.point.key
    flushing = flushes.busy_seconds if (flushes := total_flushes(trial.samples)) else 0
    depth, asked = (trial.work.busy_seconds + flushing) / trial.work.seconds, key.clients * trial.point.depth
    if key.stream_bytes_per_second or key.offered_ops_per_second or depth >= DEPTH_SHARE * asked:
        return None
    return f"{depth:.1f} of {asked} operations were in flight."


def _underloaded(trial: FindingInputs) -> str | None:
    point, key, osds, media = trial.point, trial.point.key, len(trial.loading), trial.data.media
    asked = key.clients * point.depth
    if trial.knee:
        return (
            None
            if trial.knee.reached
            else f"The rate was still rising at {asked} in flight, the most that could be tried."
        )
    # Whoever flushes asks how long that takes, and not for the most that Ceph can do.
    if (
        key.stream_bytes_per_second
        or key.offered_ops_per_second
        or key.sync
        or key.beside
        or point.alongside is not None
    ):
        return None
    is_small = media and not media.spindles and key.op_bytes < _LARGE_BYTES
    enough = osds * (_ENOUGH_SMALL_ONES if is_small else _ENOUGH_FOR_AN_OSD)
    if asked >= enough or not (key.op_bytes and any(trial.work.ops)):
        return None
    return f"{asked} operations were in flight for {osds} OSDs, which take about {enough} to keep busy."


def _mix_missed(trial: FindingInputs) -> str | None:
    if not (trial.point.mix and (total := sum(trial.work.ops))):
        return None
    parts = total_by_operation(trial.samples)
    # The window's edges cut through a round of each process, and through what is in flight.
    edges = trial.point.loads * trial.point.depth + 100 * sum(sample.processes or 1 for sample in trial.samples)
    for name, asked in trial.point.mix.items():
        found = 100 * sum(parts[name].ops) / total if name in parts else 0
        if abs(found - asked) > max(_MIX_POINTS, 25 * edges / total):
            return f"{name} was {found:.1f}% of {total} operations, not {asked}%."
    return None


def _own_deletes(trial: FindingInputs) -> str | None:
    removals = sum(sample.removals for sample in trial.samples)
    return f"The clients removed {counted(removals, 'object')} inside the window." if removals else None


def _out_of_files(trial: FindingInputs) -> str | None:
    streams = trial.point.key.clients * trial.point.depth
    share = sum(sample.starved_seconds for sample in trial.samples) / (streams * trial.work.seconds)
    return f"The streams had no file to work on for {share:.0%} of the window." if share > _STARVED_SHARE else None


def _load_missed(trial: FindingInputs) -> str | None:
    offered = trial.point.key.offered_ops_per_second
    # One operation either way is only where the window's edges fell.
    if not offered or sum(trial.work.ops) + 1 >= REACHED_SHARE * offered * trial.work.seconds:
        return None
    return f"{trial.work.ops_per_second:.0f} of {offered} op/s were reached."


def _stalled(trial: FindingInputs) -> str | None:
    if not (stalls := stability.stalls(trial.work)):
        return None
    return f"Next to nothing ended for {len(stalls) * trial.work.interval_seconds} s, first at {stalls[0]} s."


def _never_settled(trial: FindingInputs) -> bool:
    return trial.point.open_warmup and trial.observed.settled is False


def _not_steady(trial: FindingInputs) -> str | None:
    if (steady := trial.point.steady_state) and trial.observed.settled is False:
        waited = trial.data.warmup_seconds or steady.give_up_after
        return f"In {waited:.0f} s the rate never stayed within {steady.tolerance_percent:g}%."
    if _never_settled(trial):
        return f"After {trial.data.warmup_seconds:.0f} s of warm-up the rate could still be rising or falling."
    ratio = stability.last_to_first(trial.work)
    if stability.drifted(ratio):
        return f"In one trial, the last third ran at {ratio:.2f} times the first."
    if (line := stability.fitted_change(trial.work)) and stability.trend(trial.work) in ("rising", "falling"):
        return f"A line fitted to the rate moved by {line[0]:+.0%} over the window."
    return None


def _coarse_series(trial: FindingInputs) -> str | None:
    blur, seconds = max(sample.blur_seconds for sample in trial.samples), trial.work.seconds
    return f"A stream went {blur:.1f} s without a flush, in a window of {seconds:g} s." if blur > seconds / 3 else None


def _cache_not_dropped(trial: FindingInputs) -> str | None:
    key = trial.point.key
    if not (trial.point.drop_cache and key.read_share):
        return None
    if not (key.op_bytes or key.operation == "readFile"):
        return "The load read its metadata more than once." if any(s.rereads_cache for s in trial.samples) else None
    if key.on_volumes:
        size = format_size(trial.data.set_bytes * key.clients)
        return f"The storage behind the volumes may hold their {size} in caches of its own, which no pod can drop."
    if KINDS[key.engine].in_database:
        return "The OSDs' database has a cache that cannot be dropped."
    if trial.started_warm:
        return "The OSDs' caches could not be dropped first."
    return "The load read its data more than once." if any(each.rereads_cache for each in trial.samples) else None


VOIDS: dict[Finding, Callable[[FindingInputs], bool]] = {
    Finding.CLIENT_BOUND: cpu_rules.limited_by_client,
    Finding.SERVED_FROM_CACHE: cache_rules.is_about_devices,
    Finding.PAGE_CACHE: lambda trial: trial.point.drop_cache,
    Finding.NOT_STEADY: _never_settled,
    Finding.WRITE_BURST: lambda trial: not trial.point.length_stated,
}
_RULES: dict[Finding, Rule] = {
    Finding.IO_ERRORS: _io_errors,
    Finding.VERIFY_MISMATCH: _mismatches,
    Finding.COUNTER_MISMATCH: lambda trial: _miscount(trial, -1) or image_rules.nothing_copied(trial),
    Finding.OTHER_TRAFFIC: lambda trial: _miscount(trial, 1),
    Finding.NO_OPERATIONS: _no_operations,
    Finding.SIZE_ROUNDED: _size_rounded,
    Finding.LATE_START: _late_start,
    Finding.SHORT_WINDOW: _short_window,
    Finding.DEPTH_NOT_REACHED: _depth_not_reached,
    Finding.MIX_MISSED: _mix_missed,
    Finding.OWN_DELETES: _own_deletes,
    Finding.OUT_OF_FILES: _out_of_files,
    Finding.LOAD_MISSED: _load_missed,
    Finding.STALLED: _stalled,
    Finding.NOT_STEADY: _not_steady,
    Finding.COARSE_SERIES: _coarse_series,
    Finding.SERVED_FROM_CACHE: cache_rules.served_from_cache,
    Finding.HOT_DATA: cache_rules.hot_data,
    Finding.PAGE_CACHE: lambda trial: next((each.page_cache for each in trial.samples if each.page_cache), None),
    Finding.WRITE_BURST: write_rules.burst,
    Finding.OVERWROTE: write_rules.overwrote,
    Finding.CACHE_NOT_DROPPED: _cache_not_dropped,
    **cluster_rules.RULES,
    **compression_rules.RULES,
    **cpu_rules.RULES,
    **image_rules.RULES,
}
