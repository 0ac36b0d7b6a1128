"""FileStore's mount options. Some open another device, or panic the node, so only listed ones pass."""

import re

from cephbench.api.refusal import Refusal, did_you_mean, listing
from cephbench.api.spec.cluster import Cluster
from cephbench.api.status.results import FileSystem

# A name that ends in = takes a value. One in (brackets) takes only those.
_ANYWHERE = """defaults rw atime noatime diratime nodiratime relatime norelatime strictatime nostrictatime lazytime
    nolazytime sync async dirsync dev nodev exec noexec suid nosuid iversion noiversion discard nodiscard barrier
    nobarrier auto noauto nofail _netdev mand nomand silent loud symfollow nosymfollow user nouser users owner group"""
_OWN: dict[FileSystem, str] = {
    "xfs": """allocsize= attr2 noattr2 bsdgroups dax dax= filestreams grpid nogrpid ikeep noikeep inode32 inode64
        largeio nolargeio logbsize= logbufs= noalign nouuid sunit= swidth= swalloc sysvgroups wsync quota noquota
        uquota usrquota gquota grpquota pquota prjquota qnoenforce uqnoenforce gqnoenforce pqnoenforce""",
    "ext4": """acl noacl auto_da_alloc noauto_da_alloc barrier= block_validity noblock_validity commit=
        data=(journal|ordered|writeback) delalloc nodelalloc dioread_lock dioread_nolock errors=(continue|remount-ro)
        inode_readahead_blks= journal_async_commit journal_checksum nojournal_checksum journal_ioprio= max_batch_time=
        min_batch_time= nombcache stripe= user_xattr""",
    "btrfs": """acl noacl autodefrag noautodefrag commit= datacow
        nodatacow datasum nodatasum discard= flushoncommit noflushoncommit max_inline= space_cache space_cache=
        nospace_cache ssd nossd ssd_spread nossd_spread thread_pool= treelog notreelog user_subvol_rm_allowed""",
}
_DEFAULTS: dict[FileSystem, str] = {"xfs": "noatime,inode64", "ext4": "noatime,user_xattr", "btrfs": "noatime"}


def check_mount_options(cluster: Cluster) -> None:
    if not (cluster.file_system and cluster.filestore and cluster.filestore.mount_options):
        return
    allowed = [*_OWN[cluster.file_system].split(), *_ANYWHERE.split()]
    for option in cluster.filestore.mount_options.split(","):
        if not any(re.fullmatch(known + "[a-z0-9:]+" * known.endswith("="), option) for known in allowed):
            remedy = did_you_mean(option, allowed) or f" Use {listing(allowed, 100)}"
            problem = f"{option} is not among the options with which {cluster.file_system} may be mounted.{remedy}"
            raise Refusal("NotAllowed", "spec.cluster.filestore.mountOptions", problem)


def mount_options(cluster: Cluster) -> str:
    if not cluster.file_system:
        return ""
    asked = (cluster.filestore and cluster.filestore.mount_options) or _DEFAULTS[cluster.file_system]
    # ext4 would zero its inode tables in the background, during the trials.
    return f"{asked},noinit_itable" if cluster.file_system == "ext4" else asked
