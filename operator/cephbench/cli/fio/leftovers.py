"""What becomes of the options that no field stands for. One that is in none of these tables is refused."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from cephbench.api.base import grouped
from cephbench.api.refusal import Refusal, did_you_mean
from cephbench.cli.fio.job_file import FioOption

# The load is the same without these.
_HARMLESS = {
    "a run keeps figures of its own, which `cephbench report` draws": (
        "description group_reporting new_group stats unified_rw_reporting write_bw_log write_lat_log write_iops_log"
        " write_hist_log write_iolog log_* per_job_logs bwavgtime iopsavgtime *_percentiles percentile_list"
        " significant_figures disk_util gtod_* disable_* clocksource job_start_clock_id unit_base comm"
    ),
    "a run makes, fills and removes its own images and volumes": (
        "filename directory filename_format unique_filename filetype clustername clientname pool rbdname conf offset"
        " offset_align offset_increment fallocate overwrite create_serialize create_fsync allow_file_create"
        " allow_mounted_write unlink invalidate"
    ),
    "shell and programs are never run or copied": "exec_prerun exec_postrun",
    "any error voids a trial, and spec.expect sets limits": (
        "continue_on_error ignore_error error_dump exitall_on_error max_latency rate_min ratemin rate_iops_min"
        " rate_cycle ratecycle"
    ),
    "each trial has a seed of its own": "randrepeat allrandrepeat randseed random_generator",
    "with verify, every sector has a checksum, and all are read back after the window": (
        "do_verify verify_interval verify_offset verify_fatal verify_dump verify_async* verify_state_* verifysort*"
        " verify_write_sequence verify_header_seed verify_policy experimental_verify"
    ),
    "the client runs in a pod of its own": "thread uid gid",
    "every write has new data": "refill_buffers scramble_buffers",
    "it has no effect on this job": (
        "rwmixread rwmixwrite rwmixcycle random_distribution iodepth fsync fdatasync sync bs time_based startdelay"
        " latency_window latency_percentile latency_run flow_id flow_sleep flow_watermark"
        " thinktime_* rate_ignore_thinktime"
    ),
}
# It stays the same kind of load without these, but its figures may differ.
_TUNING = {
    "a trial lasts for its window, and goes through its data as often as that takes": (
        "loops io_size io_limit number_ios fill_device fill_fs exitall exit_what ramp_size steadystate* ss ss_*"
    ),
    "cephbench submits and reaps operations in its own way": (
        "iodepth_batch* iodepth_low io_submit_mode serialize_overlap busy_poll hipri* sqthread_poll* registerfiles"
        " fixedbufs nonvectored force_async userspace_reap nowait fadvise_hint write_hint lockfile"
    ),
    "the client gets no pinning, priority or special memory; spec.clients.resources sizes it": (
        "cpus_allowed* cpumask numa_* nice prio prioclass priohint cmdprio* ioscheduler cgroup* mem iomem iomem_align"
        " mem_align hugepage-size lockmem"
    ),
    "a uniform load visits every block once before it comes back to any": "norandommap softrandommap",
    "the data lies in images, or in one file": "nrfiles openfiles file_service_type",
    "only compressiblePercent shapes the data, and it never deduplicates": (
        "zero_buffers buffer_pattern buffer_compress_chunk dedupe_* verify_pattern*"
    ),
    "nothing is flushed when the window closes": "end_fsync end_syncfs fsync_on_close",
    "operations fall due at even intervals": "rate_process",
}
# Without these it would be another load.
_IMPOSSIBLE = {
    "a load makes no pauses; rate_iops limits it": "thinktime thinkcycles",
    "jobs cannot be weighted against each other; rate_iops limits each": "flow",
    "fio would search for a depth. Remove it, and give the workload offeredOpsPerSecond and latencyTarget": (
        "latency_target"
    ),
    "no trace is replayed": "read_iolog* replay_* merge_blktrace_*",
    "there are no zones, and no placement of data": (
        "zone* max_open_zones job_max_open_zones read_beyond_wp ignore_zone_limits *_zone_* recover_zbd_* fdp*"
        " dataplacement data_placement plid* dp_scheme"
    ),
    "nothing is trimmed": "trim_* num_range",
    "a load is wholly random or wholly sequential, in whole blocks": (
        "percentage_random percentage_sequential rw_sequencer bs_is_seq_rand bs_unaligned sprandom spr_*"
        " random_sequence_stride"
    ),
    "operations are aligned to the smallest block size": "blockalign",
    "data is checked only after a load": "verify_backlog* verify_only",
    "a load works within data that was written beforehand": (
        "create_on_open create_only file_append opendir unlink_each_loop pre_read"
    ),
    "the only flushes are fsync and fdatasync": "write_barrier sync_file_range atomic",
    "fio's built-in profiles are not read": "profile",
    "images are not encrypted by the client": "rbd_encryption_*",
}
_READ = "rw bssplit bsrange numjobs size filesize direct buffered runtime ramp_time rate rate_iops stonewall ioengine"
_READ += " verify wait_for buffer_compress_percentage name kb_base"
# With these values an option changes nothing. For all others that value is 0.
_NEUTRAL = {"percentage_random": "100", "zonemode": "none", "rw_sequencer": "sequential", "rate_process": "linear"}
_NEUTRAL |= {"nrfiles": "1", "loops": "1"}


def _reason(table: dict[str, str], name: str) -> str | None:
    found = (reason for reason, names in table.items() if any(fnmatchcase(name, each) for each in names.split()))
    return next(found, None)


def _is_neutral(option: FioOption) -> bool:
    # A buffer_pattern of 0 fills with zeros, and CPU 0 is a CPU.
    counts = not any(word in option.name for word in ("pattern", "cpu", "numa", "fadvise"))
    return counts and option.value == _NEUTRAL.get(option.name, "0")


def _obstacle(option: FioOption) -> str | None:
    if option.name in _READ.split() or _reason(_HARMLESS, option.name) or _reason(_TUNING, option.name):
        return None
    if reason := _reason(_IMPOSSIBLE, option.name):
        return None if _is_neutral(option) else f"it cannot be imported, since {reason}"
    if "?" in option.name:
        return "its name has a character that fio does not take, such as a no-break space: type the line anew"
    known = " ".join([_READ, *_HARMLESS.values(), *_TUNING.values(), *_IMPOSSIBLE.values()]).split()
    close = did_you_mean(option.name, [name for name in known if "*" not in name])
    return f"this option is not known, and may change the load: mend it, or remove it.{close}"


def check_droppable(options: Iterable[FioOption]) -> None:
    """Names every option at once that stands in the way."""
    found = {option.name: option.refuse(why) for option in options if (why := _obstacle(option))}
    if found:
        first, *others = found.values()
        raise Refusal(first.reason, first.field, "\n".join([first.problem, *map(str, others)]))


def dropped(options: Iterable[FioOption]) -> tuple[list[str], list[str]]:
    """The lines about options that change nothing, and those about options that may change the figures."""

    def why(option: FioOption) -> tuple[bool, str]:
        if reason := _reason(_HARMLESS, option.name):
            return False, reason
        if _is_neutral(option):
            return False, "with that value it changes nothing"
        return True, str(_reason(_TUNING, option.name))

    lines: tuple[list[str], list[str]] = [], []
    for (matters, reason), alike in grouped(options, why).items():
        lines[matters].append(f"dropped {', '.join(dict.fromkeys(each.name for each in alike))}: {reason}")
    return lines
