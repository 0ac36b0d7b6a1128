"""A pod's container as an OCI runtime wants it, with the confinement that containerd would give it, but no seccomp."""

import os
import re
import stat
from pathlib import Path

from cephbench.api.units import parse_quantity

_DEFAULT_CAPABILITIES = """CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP SETPCAP NET_BIND_SERVICE
    SYS_CHROOT KILL AUDIT_WRITE"""
_OTHER_CAPABILITIES = """DAC_READ_SEARCH LINUX_IMMUTABLE NET_BROADCAST NET_ADMIN IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO
    SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG LEASE AUDIT_CONTROL
    MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE"""
_PROPAGATION = {None: "rprivate", "HostToContainer": "rslave", "Bidirectional": "rshared"}


def expand(text, variables):
    """As the kubelet does: $(NAME) is replaced if it is known, and $$ is a dollar."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables.get(found[1], found[0]) if found[1] else "$", text)


def bind(source, target, *, read_only=False, propagation=None):
    options = ["rbind", "ro" if read_only else "rw", _PROPAGATION[propagation]]
    return {"destination": target, "type": "bind", "source": str(source), "options": options}


def _capabilities(security):
    asked = security.get("capabilities", {})
    if security.get("privileged"):
        names = {*_DEFAULT_CAPABILITIES.split(), *_OTHER_CAPABILITIES.split()}
    else:
        dropped = set(asked.get("drop", ()))
        names = {*(() if "ALL" in dropped else set(_DEFAULT_CAPABILITIES.split()) - dropped), *asked.get("add", ())}
    # None is ambient, so a user other than root loses them all at exec.
    return {kind: [f"CAP_{name}" for name in sorted(names)] for kind in ("bounding", "effective", "permitted")}


def _device_files(top):
    for folder, children, files in os.walk(top):
        children[:] = set(children) - {"pts", "shm", "mqueue"}
        for path in (Path(folder, name) for name in set(files) - {"console", "ptmx"}):
            try:
                found = path.lstat()
            except FileNotFoundError:
                continue
            if kind := {stat.S_IFBLK: "b", stat.S_IFCHR: "c"}.get(stat.S_IFMT(found.st_mode)):
                numbers = {"major": os.major(found.st_rdev), "minor": os.minor(found.st_rdev)}
                yield {"path": str(path), "type": kind, "fileMode": stat.S_IMODE(found.st_mode), **numbers}


def _resources(limits, devices, *, privileged):
    allowed = [{"allow": True, "access": "rw"} | {key: d[key] for key in ("type", "major", "minor")} for d in devices]
    made = {"devices": [{"allow": privileged, "access": "rwm"}, *([] if privileged else allowed)]}
    if "memory" in limits:
        made["memory"] = {"limit": int(parse_quantity(limits["memory"]))}
    if "cpu" in limits:
        made["cpu"] = {"period": 100_000, "quota": int(100_000 * parse_quantity(limits["cpu"]))}
    return made


def runtime_spec(pod, container, *, name, root, variables, mounts, namespaces, plugins):
    """`plugins` maps an extended resource to the folder of devices that a container gets for it."""
    security = pod["spec"].get("securityContext", {}) | container.get("securityContext", {})
    privileged = bool(security.get("privileged"))
    limits = container.get("resources", {}).get("limits", {})
    folders = ["/dev"] if privileged else [plugins[resource] for resource in limits if "/" in resource]
    has_own_dev = all(mount["destination"] != "/dev" for mount in mounts)
    devices = [device for folder in folders for device in _device_files(folder)] if has_own_dev else []
    system = [
        ("/proc", "proc", []),
        ("/dev", "tmpfs", ["mode=755"]),
        ("/dev/pts", "devpts", ["newinstance", "ptmxmode=0666"]),
        ("/dev/shm", "tmpfs", ["mode=1777", "size=64m"]),
        ("/sys", "sysfs", ["ro"]),
        ("/sys/fs/cgroup", "cgroup", ["rw" if privileged else "ro"]),
    ]
    own = [
        {"destination": path, "type": kind, "source": kind, "options": options}
        for path, kind, options in system
        if not any(Path(path).is_relative_to(mount["destination"]) for mount in mounts)
    ]
    command = [*container["command"], *container.get("args", ())]
    return {
        "ociVersion": "1.0.2",
        "root": {"path": str(root), "readonly": security.get("readOnlyRootFilesystem", False)},
        "process": {
            "args": [expand(word, variables) for word in command],
            "env": [f"{key}={value}" for key, value in variables.items()],
            "cwd": container.get("workingDir", "/"),
            "user": {"uid": security.get("runAsUser", 0), "gid": security.get("runAsGroup", 0)},
            "capabilities": _capabilities(security),
            "noNewPrivileges": not security.get("allowPrivilegeEscalation", True),
        },
        "mounts": sorted([*own, *mounts], key=lambda mount: mount["destination"].count("/")),
        "linux": {
            "cgroupsPath": f"/pods/{name}",
            "namespaces": [{"type": "mount"}, *([] if privileged else [{"type": "cgroup"}]), *namespaces],
            "devices": devices,
            "resources": _resources(limits, devices, privileged=privileged),
            "rootfsPropagation": "rshared" if any("rshared" in mount["options"] for mount in mounts) else "rslave",
            "readonlyPaths": [] if privileged else ["/proc/sys", "/proc/sysrq-trigger"],
            "sysctl": {each["name"]: each["value"] for each in security.get("sysctls", ())},
        },
    }
