"""What fio, CBT, Ceph and Rook call our fields and values."""

import re
from collections.abc import Sequence

# A tool → its word → the ends of the paths of our fields, of which the nearest is named.
_FIELDS = {
    "fio": {
        "rw": "operations",
        "readwrite": "operations",
        "bs": "blockSizes objectSizes",
        "blocksize": "blockSizes objectSizes",
        "bssplit": "blockSizeMix objectSizeMix",
        "rwmixread": "readPercent mix",
        "rwmixwrite": "readPercent mix",
        "random_distribution": "skews",
        "iodepth": "concurrency",
        "numjobs": "concurrency",
        "rate_iops": "offeredOpsPerSecond",
        "latency_target": "latencyTarget",
        "buffer_compress_percentage": "compressiblePercent",
        "runtime": "duration",
        "ramp_time": "warmup",
        "loops": "repetitions",
        "size": "dataSet",
        "fsync": "sync",
        "fdatasync": "sync",
        "ioengine": "rbd pvc rados cephfs",
    },
    "CBT": {
        "mode": "operations",
        "op_size": "blockSizes objectSizes",
        "total_iodepth": "concurrency",
        "concurrent_ops": "concurrency",
        "concurrent_procs": "clients",
        "time": "duration",
        "ramp": "warmup",
        "iterations": "repetitions",
        "vol_size": "dataSet",
        "volumes_per_client": "images",
        "write_only": "operations",
        "radosbench": "rados",
        "librbdfio": "rbd",
        "osds_per_node": "osds.perNode",
        "pool_profile": "pools",
        "pool_profiles": "pools",
        "pg_size": "pgs",
        "replication": "replicated.size",
        "erasure_k": "erasureCoded.k",
        "erasure_m": "erasureCoded.m",
        "conf_file": "cluster.config",
    },
    "Ceph": {"pg_num": "pgs", "size": "replicated.size", "crush_failure_domain": "failureDomain"},
    "Rook": {
        "dataChunks": "erasureCoded.k",
        "codingChunks": "erasureCoded.m",
        "algorithm": "erasureCoded.plugin",
        "compressionMode": "compression.mode",
        "encryptedDevice": "osds.encrypted",
        "osdsPerDevice": "osds.perDevice",
        "deviceFilter": "match.path",
        "devicePathFilter": "match.path",
        "useAllDevices": "osds.devices",
        "useAllNodes": "osds.nodes",
        "metadataDevice": "osds.metadata",
        "databaseSizeMB": "metadata.size",
        "storageClassDeviceSets": "osds.volumes",
        "storage": "cluster.osds",
        "cephVersion": "cluster.image",
        "cephConfig": "cluster.config",
        "provider": "network.hostNetwork",
        "addressRanges": "network.publicCIDR",
        "activeCount": "mds.count",
        "instances": "rgw.count",
    },
    "Kubernetes": {"storageClassName": "storageClasses", "replicas": "clients replicated.size"},
}
# A value of fio or of rados bench → ours, of which the first is taken that the field has.
_VALUES = {
    "read": ("seqRead", "get"),
    "write": ("seqWrite", "put", "set"),
    "seqwrite": ("write", "put"),
    "randwrite": ("write", "put"),
    "randread": ("get",),
    "randrw": ("randMixed", "mixed"),
    "rw": ("randMixed", "mixed"),
    "readwrite": ("randMixed", "mixed"),
    "seq": ("seqRead",),
    "rand": ("randRead",),
    "krbd": ("kernel",),
    "iops": ("opsPerSecond",),
    "bw": ("bytesPerSecond",),
    "bandwidth": ("bytesPerSecond",),
    "throughput": ("bytesPerSecond",),
    "latency": ("latencyMicroseconds.mean",),
    **{figure: (f"latencyMicroseconds.{figure}",) for figure in ("p50", "p99", "p999")},
}
# The words whose number is our field's list of one.
_DEPTHS = ("iodepth", "totaliodepth", "concurrentops")


def _bare(word: str) -> str:
    return re.sub("[-_]", "", word).lower()


def our_fields(key: str) -> list[tuple[str, str]]:
    """Each tool that has this word, with a field of ours for it."""
    bare = _bare(key)
    return [
        (tool, field)
        for tool, words in _FIELDS.items()
        for word, fields in words.items()
        if _bare(word) == bare
        for field in fields.split()
    ]


def our_value(typed: str, choices: Sequence[str]) -> str | None:
    return next((ours for ours in _VALUES.get(typed.lower(), ()) if ours in choices), None)


def example(key: str, value: object, field: str) -> str | None:
    """The user's own value as our field takes it, where that is certain."""
    text = str(value)[:24]
    if _bare(key) in _DEPTHS and text.isdigit():
        return f"{field}: [{text}]"
    if field == "readPercent" and text.isdecimal() and 0 < int(text) < 100:
        return f"{field}: [{100 - int(text) if _bare(key) == 'rwmixwrite' else text}]"
    if field in ("duration", "warmup") and text.isdigit():
        return f"{field}: {text}s"
    if field.endswith("Sizes") and (size := re.fullmatch("([0-9]+)(?:([kmg])i?b?)?", text.lower())):
        return f"{field}: [{size[1]}{f'{size[2].upper()}i' if size[2] else ''}]"
    return None
