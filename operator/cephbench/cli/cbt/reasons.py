"""Why a key that nothing read has no place in a manifest."""

from collections.abc import Set
from fnmatch import fnmatchcase

from cephbench.api.refusal import did_you_mean

_REASONS = {
    "shell and programs are never run or copied": "*_cmd cmd_path *_script *valgrind pdsh_* common no_sudo mkfs_opts",
    "hosts, users and credentials are never copied": ("user head access_key secret_key auth urls controller region"),
    "a run makes and names its own folders, pools, images and buckets": (
        "*_dir clusterid poolname rbdname target_pool recov_pool_name object_set_id *_prefix use_existing_volumes"
    ),
    "a run keeps figures of its own, which `cephbench report` draws": (
        "monitoring_profiles log_* logging fio_out_format report create_report report_intervals"
    ),
    "a run waits until Ceph itself says that it is ready": (
        "health_wait idle_* osd_online_* osd_parallel_creates wait_pgautoscaler_timeout version_compat is_teuthology"
    ),
    "what is read gets an unmeasured prefill of cephbench's own; dataSet sizes it": "prefill prefill_*",
    "CBT does not read it here either": (
        "ceph.conf cephfs_pools procs_per_client fio_cpu_set report_interval concurrent_procs use_existing iterations"
        " jobname monitor pgs template meta"
    ),
    "it compares with an earlier run; use spec.expect, or a campaign with a schedule and failOn": "acceptable",
    "it matters only to FileStore, which osd_objectstore in the plan's ceph.conf selects": "fs mount_opts",
    "there are no cache tiers": "tiering cache_* hit_set_* target_max_* min_*_recency_for_promote",
    "choose OSDs with a pool's deviceClass instead": "crush_profile crush_profiles",
    "each data pool allows the overwrites that its workloads need": "ec_overwrites",
    "cephbench sizes the pools of metadata itself": "pg_size pgp_size",
    "a window closes at once, and the drain is not counted": "rampdown",
    "a trial ends with its window, and has one outage": "post_time repeat",
    "the devices' read-ahead stays as it is": "osd_ra",
    "the load has no such setting, so figures may differ from CBT's": (
        "random_distribution rate_iops norandommap direct sync end_fsync ioengine disabled_features write_omap"
    ),
    "no imported load uses it": (
        "pool_profiles erasure_profiles client_endpoints rgw_pools rgws mdss recovery_test recov_* rwmixread ratio"
        " readmode read_time write_time time time_based endpoint_size order op_size"
    ),
}


def why_dropped(key: str, asked: Set[str]) -> str:
    if key in asked:
        return "every workload sets its own"
    for reason, patterns in _REASONS.items():
        if any(fnmatchcase(key, pattern) for pattern in patterns.split()):
            return reason
    return f"cephbench has nothing like it.{did_you_mean(key[:80].lower(), sorted(asked))}".removesuffix(".")
