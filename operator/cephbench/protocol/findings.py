"""What can make a figure doubtful, or explain it. docs/reference/findings.md is made from this."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

MAX_EVIDENCE_LENGTH = 240
_VOIDS, _MAY_VOID = True, None


class Finding(StrEnum):
    # None where it depends on the trial, whose record then says so in `voided_by`.
    voids_row: bool | None
    meaning: str
    next_step: str

    def __new__(cls, code: str, meaning: str = "", next_step: str = "", voids_row: bool | None = False) -> Self:
        finding = str.__new__(cls, code)
        finding._value_ = code
        finding.voids_row, finding.meaning, finding.next_step = voids_row, meaning, next_step
        return finding

    def voids_rows(self, valid: Iterable[bool]) -> bool:
        """`valid` is that of each row that has this finding."""
        return not any(valid) if self.voids_row is None else self.voids_row

    IO_ERRORS = "IoErrors", "Operations failed.", "Look up the first error, which the evidence quotes.", _VOIDS
    VERIFY_MISMATCH = "VerifyMismatch", "Data had the wrong length or content.", "Suspect the media.", _VOIDS
    COUNTER_MISMATCH = (
        "CounterMismatch",
        "Ceph counted over 2% less work than the clients.",
        "Report it: this should not happen.",
        _VOIDS,
    )
    NO_OPERATIONS = "NoOperations", "Nothing ended inside a window.", "Raise duration.", _VOIDS
    NEVER_ENDED = (
        "NeverEnded",
        "An operation hung for a minute or more, and its attempt was given up. The other attempts' latencies lack it.",
        "Look for slow or blocked operations in `cephbench logs`.",
        _VOIDS,
    )
    NO_SHARED_WINDOW = (
        "NoSharedWindow",
        "rados bench, or a load of deletes, ran out of data before all clients shared a window.",
        "Raise dataSet. In place of rados bench, use the native engine.",
        _VOIDS,
    )
    SIZE_ROUNDED = (
        "SizeRounded",
        "rados bench rounded the size up to a stripe, as it does on FileStore. The rate is for that size.",
        "Use a multiple of the stripe, or the native engine.",
        _VOIDS,
    )
    RECOVERY = (
        "Recovery",
        "The OSDs recovered or backfilled data, over 1% of the clients' work, though nothing asked for it.",
        "Run again when the cluster is clean.",
        _VOIDS,
    )
    PGS_CHANGED = (
        "PgsChanged",
        "The pool's placement groups were moved, split or merged during a trial, though nothing asked for it.",
        "Pause the balancer and other changes to the cluster, and run again.",
        _VOIDS,
    )
    FILL_MISSED = (
        "FillMissed",
        "The OSDs were over 3 points from fillPercent.",
        "Use larger OSDs, or a smaller dataSet.",
        _VOIDS,
    )
    MIX_MISSED = (
        "MixMissed",
        "An operation's share of a mixed load was over 2 points from what was asked.",
        "Raise dataSet or duration.",
        _VOIDS,
    )
    OWN_DELETES = (
        "OwnDeletes",
        "S3 puts of over 4Mi used up their data, so their client had to remove old objects inside the window.",
        "Raise dataSet, use larger OSDs, or lower duration.",
        _VOIDS,
    )
    OUT_OF_FILES = (
        "OutOfFiles",
        "A load on CephFS's metadata had too few files, so its streams spent over 5% of the window without one.",
        "Raise dataSet, in which each file counts for 4Ki, or lower duration.",
        _VOIDS,
    )
    SLOW_OSD = (
        "SlowOsd",
        "An OSD took over 4 times as long as its peers, and its host had CPU to spare or a fault slowed it.",
        "Check its device and its node, or run without it.",
    )
    CLIENT_BOUND = (
        "ClientBound",
        "A client used over 90% of the CPU that it can use, so the figures show its limit and not Ceph's.",
        "Add clients, or give them more CPU.",
        _MAY_VOID,
    )
    GATEWAY_BOUND = (
        "GatewayBound",
        "An S3 or XRootD gateway used over 90% of the CPU that it can use.",
        "Raise the gateways' count under cluster.daemons, or give them more CPU.",
    )
    MDS_BOUND = (
        "MdsBound",
        "A metadata server used over 90% of the CPU that it can use, which for most of its work is one core.",
        "Raise cluster.daemons.mds.count, or give it more CPU.",
    )
    OSD_CPU_BOUND = (
        "OsdCpuBound",
        "An OSD used over 90% of the CPU that it may use, or one of its threads did of a core.",
        "Give the OSDs more CPU, or put more OSDs on each device.",
    )
    HOST_CPU_BOUND = (
        "HostCpuBound",
        "The CPUs of a host with daemons or clients were over 90% busy.",
        "That host's CPUs set the rate, and not the disks. To go faster, spread the work over more hosts.",
    )
    CPU_THROTTLED = (
        "CpuThrottled",
        "A CPU limit stopped a daemon or a client in over 5% of the scheduler's periods.",
        "Raise or remove its CPU limit.",
    )
    NETWORK_BOUND = (
        "NetworkBound",
        "The traffic was near the speed of a link, or near the network's measured ceiling.",
        "Read the figure as the network's limit, or add links or nodes.",
    )
    SERVED_FROM_CACHE = (
        "ServedFromCache",
        "A cache served many of the reads, or can have. On real media this voids the row, unless it says cache: Keep.",
        "To measure the disks, give a larger dataSet and room for it. To measure the caches, write cache: Keep.",
        _MAY_VOID,
    )
    HOT_DATA = (
        "HotData",
        "The OSDs' caches served over a third of a skewed load's reads, as they would in service.",
        "To see the disks alone, add uniform to skews.",
    )
    CLIENT_CACHE = (
        "ClientCache",
        "librbd's cache took a part of the load, or answered writes before Ceph had them.",
        "To measure Ceph alone, add none to clientCaches. To time safe writes, add sync.",
    )
    COPIED_ON_WRITE = (
        "CopiedOnWrite",
        "The first write to each object of a clone, or under a snapshot, copied it. Later writes copy nothing.",
        "For a larger share of first writes, raise dataSet or lower duration.",
    )
    PAGE_CACHE = (
        "PageCache",
        "A volume ignored direct I/O, so the node's memory took the load. It voids a row without cache: Keep.",
        "Use a class whose volumes honour O_DIRECT. To measure that memory, write cache: Keep.",
        _MAY_VOID,
    )
    WRITE_BURST = (
        "WriteBurst",
        "The stated warm-up was too short for real media to leave their first burst, so the rate may not last.",
        "For the rate that lasts, remove warmup. The row is void unless the workload states duration too.",
        _MAY_VOID,
    )
    OVERWROTE = (
        "Overwrote",
        "The data set did not last a trial, so writes replaced data. overwrittenPercent says how many.",
        "To measure only new objects, use larger OSDs, a larger dataSet or a shorter trial.",
    )
    COMPRESSIBILITY_NOT_STATED = (
        "CompressibilityNotStated",
        "Ceph compresses, and the workload does not say how well its data does. The row shows only an extreme.",
        "Set compressiblePercent to what your own data saves. rados bench cannot take it: use the native engine.",
    )
    POORLY_COMPRESSED = (
        "PoorlyCompressed",
        "storedRatio is over 0.1 above what compressiblePercent allows, though the pool compresses.",
        "Set the OSDs' bluestore_compression_min_blob_size to 64Ki, since Ceph 16's 8Ki is too small to save much."
        " Also use mode aggressive, and blocks of 64Ki or more.",
    )
    CACHE_NOT_DROPPED = (
        "CacheNotDropped",
        "Not every cache could be emptied, so reads may have come from an OSD's memory or that behind a volume.",
        "Use a dataSet larger than that memory. On RADOS, the native engine can bypass BlueStore's cache.",
    )
    LOAD_MISSED = (
        "LoadMissed",
        "Under 97% of the offered operations ended inside the window.",
        "Offer less, or raise concurrency if the cluster is not the limit.",
    )
    NOT_STEADY = (
        "NotSteady",
        "The rate never settled, or it drifted in the window. Unless warmup is stated, never settling voids the row.",
        "Remove warmup, or raise maxDuration. With steadyState, raise giveUpAfter.",
        _MAY_VOID,
    )
    IMPRECISE = (
        "Imprecise",
        "The trials ended before the row's interval was within precisionPercent.",
        "Raise maxDuration, remove repetitions, or look for other work on the nodes.",
    )
    CUT_SHORT = (
        "CutShort",
        "The run ended before the point had all its trials. If those that it had were still warming up, it is void.",
        "Run it again to its end.",
        _MAY_VOID,
    )
    UNDERLOADED = (
        "Underloaded",
        "Too few operations were in flight to keep the OSDs busy, and nothing was near a limit. Ceph can do more.",
        "Write concurrency: Auto, or add clients. On an existing cluster, the admin can raise maxInFlight.",
    )
    STALLED = (
        "Stalled",
        "In a whole second, next to no operation ended.",
        "Read what the OSDs logged at that time, with `cephbench logs`.",
    )
    COARSE_SERIES = (
        "CoarseSeries",
        "A CephFS stream flushed less often than every third of the window, so stalls and decay cannot show.",
        "Raise duration, or lower fileSize or concurrency.",
    )
    NOISY_REPETITIONS = (
        "NoisyRepetitions",
        "The standard deviation of the trials' rates is over 10% of their mean.",
        "Raise duration or repetitions, and look for other work on the nodes.",
    )
    TOO_FEW_SAMPLES = (
        "TooFewSamples",
        "Under 1,000 operations ended, so fewer than 10 lie beyond p99.",
        "Raise duration or repetitions before trusting a percentile.",
    )
    LATE_START = "LateStart", "The clients started over 20 ms apart.", "Give the clients more CPU."
    SHORT_WINDOW = (
        "ShortWindow",
        "rados bench, or a load of deletes, ran out of data. The figure is for windowSeconds.",
        "Raise dataSet.",
    )
    DEPTH_NOT_REACHED = (
        "DepthNotReached",
        "On average under 90% of the asked operations were in flight.",
        "Add clients, or give them more CPU.",
    )
    OTHER_TRAFFIC = (
        "OtherTraffic",
        "Ceph counted over 2% more work than the clients.",
        "Look for another client, such as the manager.",
    )
    SCRUB = "Scrub", "Placement groups were scrubbed during a trial.", "Turn scrubbing off to measure without it."
    DAEMON_RESTARTED = (
        "DaemonRestarted",
        "A daemon went down or restarted. If it carried data, the attempt was thrown away and repeated.",
        "Read its log with `cephbench logs`, and check its memory limit.",
    )
    UNEVEN_DATA = (
        "UnevenData",
        "An OSD holds over 25% more of the pool than its weight calls for, and so limits the others.",
        "Raise pgs, or use balancer: BeforeRun.",
    )
    UNEVEN_PRIMARIES = (
        "UnevenPrimaries",
        "An OSD is the primary for over 20% more of the pool than its weight calls for. Reads go to primaries.",
        "Raise pgs, or read the figure as that OSD's limit.",
    )
    NEARLY_FULL = (
        "NearlyFull",
        "An OSD was over 80% full, where allocation gets slower.",
        "Compare with a row at a lower fillPercent.",
    )
    SHARED_HOST = (
        "SharedHost",
        "Clients ran on the same machine as OSDs: they compete for CPU, and part of the traffic crosses no network.",
        "Use clients.placement: Separate, on machines of their own.",
    )
    NOT_RECOVERED = (
        "NotRecovered",
        "Recovery had not ended when the window closed, so part of recoverySeconds had no load.",
        "Raise duration, or lower dataSet.",
    )
    PROFILE_FAILED = (
        "ProfileFailed",
        "The profile that was asked for could not be taken. The row's figures are not affected.",
        "Mend what the evidence names; for too few samples, raise the load.",
    )
