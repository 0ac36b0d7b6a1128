"""A load on CephFS."""

from typing import Annotated, Literal, cast

from cephbench.api.base import Distinct, Flag, unstated, written
from cephbench.api.flushing import Flushing
from cephbench.api.operations import OPERATIONS, Operation
from cephbench.api.spec.cluster import Options
from cephbench.api.spec.engines.common import AXIS, Axes, BlockSize, ObjectSize, ReadPercents
from cephbench.api.spec.file_profiles import FileProfile
from cephbench.api.spec.mount_options import MountOptions
from cephbench.api.spelling.tidying import TidiedBy
from cephbench.api.status.results import Via
from cephbench.api.units import Size

_FileOperation = Literal[
    "write", "seqRead", "randRead", "randWrite", "randMixed", "create", "stat", "readFile", "unlink", "readdir"
]
SmallFileSize = Annotated[int, Size("1", "64Ki", binary=True)]


class CephFs(Flushing):
    """Files. A client has `concurrency` streams, each with one call in flight.

    The run makes the file system `bench`, whose metadata and first data pool have the form of `metadataPools`. A
    client's folders get the pool under test and the object size as their layout, which is read back. One client is
    one Python process, and if its one core limits a row, the row is void and needs more clients. CephFS takes no
    offered load. `verify` checks the content, and reads back what was written.

    Every step has a new mount, so no trial starts with anything in a client's cache. The mount lies in the namespace
    of one process, which ends with the agent. A step that is called off ends the mount by force, and the conductor
    evicts its session.

    Between trials clients unlink their files, and the conductor waits until the MDSs have written out their journals
    and purged the objects. The journal itself, up to about 512 MiB for each MDS, is not part of the planned data.
    """

    profile: FileProfile | None = None
    """An access pattern of IOR or mdtest. It stands for fields of cephfs, and a field that you state wins.

    The sizes are those of IO500. A stream stands for an MPI rank, and a client for a node.

    `iorEasy` is like `ior -F -C -e -t 2m`: `write` and `seqRead` in blocks of 2Mi. Each stream needs room for a file
    of 1Gi, unless you lower `fileSize`. `iorHard` is like `ior -C -e -t 47008 -b 47008 -s N`: the same in blocks of
    47,008 bytes, with `shared: true`.

    `mdtestEasy` is like `mdtest -F -u -N 1`: `create`, `stat` and `unlink` on empty files, with a folder for each
    stream. `mdtestHard` is like `mdtest -F -N 1 -w 3901 -e 3901`: those and `readFile` on files of 3,901 bytes, with
    `shared: true`, `fsync: false` and `cache: Keep`.

    Under these two profiles the calls are mdtest's own. `mdtestEasy` creates files in folders that another mount made
    and still holds. On FUSE that costs three lookups for each file, so a plain `create` is several times faster.
    `mdtestHard`'s `readFile` opens its files for writing too."""
    operations: Annotated[list[_FileOperation], AXIS, Distinct()] = unstated(["write"])
    """What to do, by default write. create, stat, readFile, unlink and readdir work on empty or small files.

    `write` opens a file, writes it through the client's cache, flushes it if `fsync` is set, and closes it. At the
    end of the data set it overwrites. `seqRead` reads whole files with `O_DIRECT` and the client's cache off, so
    every block comes from an OSD. There is no read-ahead without the mount option `rasize`.

    A block's latency is that of its call. A file's first block includes the opening, and its last the flush and the
    close. `files` has the whole time of each file that was finished inside a window. A file that is still open at
    the close counts in these times if it has taken longer than the mean, but not in `files.count`.

    For `randRead`, `randWrite` and `randMixed` the files are written whole beforehand. Each stream holds its share
    of them open, and picks blocks evenly from those. Every call uses `O_DIRECT` and returns only once the OSDs have
    answered, so a row can be set against one of RBD. With a large data set, raise `fileSize`, since a client opens
    all of its files before each trial.

    The other operations count files, and their rows have no `bytesPerSecond`. `create` makes a file, writes its
    content and closes it. `stat` calls `stat(2)` on a file that this mount has never seen, `readFile` opens, reads
    and closes such a file, and `unlink` removes one. `readdir` lists the names in a folder of 1,000 files. Their
    `counterRatio` goes by the MDSs' requests, or for `readFile` by the pool's reads. Each file counts for 4Ki of
    `dataSet`.

    `stat` and `readFile` get 20,000 files, or 5,000 for each client if that is more. Each pass through them has a
    new mount, which is made during the pass before it. On real media `readFile` gets 262,144 files for each OSD, so
    that they outgrow the drives' caches. These can take hours to make. To measure files that fit in the caches, set
    `cache: Keep`. On an existing cluster, `readFile` needs either that or a `dataSet`.

    `unlink` needs its files made before each trial. Its warm-up is therefore 1 s and its window 10 s unless you
    state them. Each client first tries how fast it can unlink, and then makes twice as many files as the trial
    should take, or five times in a shared folder. With `dataSet`, it makes that many instead. If they run out, the
    rate is that of the whole seconds until then, and the row gets `ShortWindow`.

    `readdir` gives each stream two folders. While one is listed, a file is renamed in the other, since a client
    would answer for an unchanged folder itself. The MDS therefore serves one rename for each listing.

    If any operation but `unlink` has too few files, its row is void with `OutOfFiles`."""
    block_sizes: Annotated[list[BlockSize], AXIS, Distinct()] = unstated(["1Mi"])
    """The size of each read or write, by default 1Mi."""
    read_percent: ReadPercents = [70]
    """The share of reads in randMixed."""
    shared: Flag = unstated(default=False)
    """Whether all clients work on one file, or keep their empty or small files in one folder.

    The one file has the `dataSet` of each client in it. In `write` and `seqRead`, the streams of all clients take
    its blocks in turn. The random operations pick from the whole file.

    CephFS lets no client cache a file that another one writes to, so each write goes straight to the OSDs. A single
    client uses `O_DIRECT` to the same end. The rows have `shared: file`, and no figures under `files`."""
    small_file_sizes: Annotated[list[SmallFileSize], AXIS, Distinct()] | None = None
    """What each file of create, stat, readFile, unlink and readdir holds. By default they are empty."""
    object_sizes: Annotated[list[ObjectSize], AXIS, Distinct()] = written(["4Mi"])
    """The directory's layout: a multiple of 64Ki."""
    file_size: Annotated[int, Size("512", "1Ti", binary=True)] = unstated("8Mi")
    """The size of each file that is read or written in blocks, by default 8Mi: a multiple of every block size."""
    mounts: Annotated[list[Literal["fuse", "kernel"]], AXIS, Distinct()] = ["fuse"]
    """The client: ceph-fuse, or the kernel's own. Both need privileged pods.

    `kernel` needs the module `ceph` and Linux 5.11 on the nodes that mount. A node without the module is named
    before a cluster is built, and FUSE is never used in its place. On Rook it needs Linux 7.0, for Rook's keys;
    `auto` takes `direct` for older kernels. It speaks only TCP, and does not read `cluster.config`. On Arm nodes it
    is the only client, since Debian has no `ceph-fuse` for them.

    Each kernel mount has a client of its own (`noshare`), and a create waits for the MDS (`wsync`), as on FUSE. The
    key goes to `mount(2)` through memory, and is on no command line. Kernel threads do much of the work, so such
    rows have no `usage.client`. They have `usage.clientHostsBusyRatio`, which counts all that runs on the clients'
    machines. Data is written beforehand and removed through the kernel if any point has that mount on the clients,
    and otherwise through FUSE.

    A process that waits for a dead cluster on a kernel mount cannot be killed. So the agent unmounts by force when a
    step is called off and when its pod is told to stop. If the pod is killed outright while the MDS is gone too,
    that cannot happen, and the pod may stay until its node restarts."""
    mount_options: Annotated[Options, TidiedBy(MountOptions.tidied)] | None = None
    """For the mounts under load, and read back: rasize; and for the kernel alone rsize, wsize, ms_mode and nocrc.

    Any other name is refused, and so is an option that one of the workload's `mounts` cannot honour. With `rasize`,
    reads go through the page cache, which reads ahead by that much; 0 is the cache without read-ahead. `rsize` and
    `wsize` are the largest read and write that is sent to an OSD. `ms_mode` is `crc`, `secure`, or `legacy` for
    Ceph's first protocol, which the daemons then speak as well. By default it is `crc` if the daemons allow that.
    `nocrc: true` leaves out the checksums of data and needs `ms_mode: legacy`, so give that mode to the workload
    that you compare it with too.

    With `rasize`, a file leaves the page cache before it is read again, so every byte still comes from an OSD. A
    stream that has read less than 200 times `rasize` goes on to the end of its file after the window, so that what
    was read ahead does not show in `counterRatio`. On FUSE it is the kernel that reads ahead, and `ceph-fuse`'s own
    cache stays off."""
    via: Annotated[list[Via], AXIS, Distinct()] | None = None
    """mount, the default, is a client's own. With xrootd, gateways mount CephFS and clients stream through them.

    The gateways stand in for the storage servers of CERN's EOS, without its namespace server or its redirects.
    `mounts` and `mountOptions` then describe the gateways' mounts. They serve only `write` and `seqRead`, and only
    one of two loads that run alongside each other.

    For each trial every gateway mounts anew and starts `xrootd`. A client's files are dealt over the gateways, and
    each stream has its own connection to each, through XRootD's client library. Streams are timed, limited, flushed
    and counted as on a mount.

    A block is one request, which XRootD passes to its mount in pieces of at most 2 MiB. Reads pass the gateway's
    caches, which on `kernel` needs Linux 5.17; with `rasize` the gateway drops each file that it has served. A
    client sets the layout, writes data beforehand and reads it back for `verify` on its own mount, outside the
    window. Access is by XRootD's shared secret (`sss`), which derives from the run's Ceph key. `usage.gateway` has
    the CPU of XRootD and of `ceph-fuse`. A lost gateway voids the attempt. Its pod is replaced up to five times, and
    then the run fails with `DaemonLost`."""
    fsync: Flag = unstated(default=True)
    """Whether a written file is flushed before it is closed, inside the timing. By default it is.

    Written blocks count only once the OSDs have them, spread evenly over the time since the stream's last flush. So
    the rate never comes from the client's dirty cache, and a stall shows in the series only as a dip. If flushes are
    over a third of the window apart, the row gets `CoarseSeries` and no `stability`. Whatever `fsync` says, a stream
    also flushes after 256 MiB or 65,536 blocks, before it starts to overwrite, and at the end. With `fsync: false`
    it does so as the window opens too, and the time for a file is that of the cache, as an application would see it."""
    read_from: Literal["OtherClient", "Self"] = "OtherClient"
    """Whose files a client reads. One client alone reads its own."""
    stream_bytes_per_second: Annotated[list[Annotated[int, Size("1Ki")]], AXIS, Distinct()] | None = None
    """A limit on each stream's rate."""

    @property
    def options(self) -> MountOptions:
        return MountOptions.model_validate(self.mount_options or {})

    @property
    def is_like_mdtest(self) -> bool:
        return self.profile in ("mdtestEasy", "mdtestHard")

    def axes(self, operation: str) -> Axes:
        access: Axes = {"mount": self.mounts, "via": self.via or [None]}
        if OPERATIONS["cephfs"][cast(Operation, operation)].moves == "nothing":
            files: Axes = {
                "small_file_bytes": self.small_file_sizes or [None],
                "shared": ["folder" if self.shared else None],
            }
            return {"object_size_bytes": self.object_sizes[:1], **access, **files}
        return {
            "object_size_bytes": self.object_sizes,
            "block_size_bytes": self.block_sizes,
            "read_percent": self.read_percent if operation == "randMixed" else [None],
            "shared": ["file" if self.shared else None],
            **access,
            "stream_bytes_per_second": self.stream_bytes_per_second or [None],
            **self.flush_axes(writes=operation in ("write", "randWrite")),
        }
