from pathlib import Path

from cephbench.agent.roles.meter import Meter
from cephbench.agent.roles.profiler import Profiler
from cephbench.agent.runtime import process
from cephbench.protocol.measurement import agent_id, meter_id, profiler_id, xrootd_id, xrootd_meter_id


def main() -> None:
    parser = process.parser("cephbench.agent", "Make load on a conductor's orders.")
    role = parser.add_mutually_exclusive_group(required=True)
    role.add_argument("--rank", type=int, help="which of this node's load agents to be")
    role.add_argument("--meter", action="store_true", help="make no load, and watch this node's OSDs")
    role.add_argument("--profiler", action="store_true", help="make no load, and run perf on this node's daemons")
    parser.add_argument("--osd", type=int, metavar="ID", help="with --meter, the one OSD whose pod this is")
    parser.add_argument("--server", metavar="KIND[.ID]", help="with --meter, the mds or rgw to watch in place of OSDs")
    parser.add_argument("--cgroups", type=Path, metavar="DIR", help="with --meter, the host's /sys/fs/cgroup")
    parser.add_argument("--ceph-conf", type=Path)
    parser.add_argument("--ceph-user", default="admin")
    parser.add_argument("--xrootd", metavar="ADDRESS", help="with --rank, make no load, and be a gateway there")
    arguments = parser.parse_args()
    if arguments.meter:
        name = meter_id(arguments.node, arguments.server or arguments.osd)
        process.run(arguments, name, Meter(arguments.osd, arguments.cgroups, arguments.server))
    if arguments.profiler:
        process.run(arguments, profiler_id(arguments.node), Profiler())
    if not arguments.ceph_conf:
        parser.error("--rank needs --ceph-conf")
    # A meter starts beside its OSD, and is spared the time and memory that the engines take to load.
    from cephbench.agent.roles.client import Worker
    from cephbench.agent.roles.xrootd_gateway import Gateway
    from cephbench.librados.client import Credentials

    if arguments.xrootd:
        gateway = Gateway(Credentials(arguments.ceph_conf, arguments.ceph_user), arguments.xrootd)
        name = xrootd_id(arguments.node, arguments.rank)
        process.run(arguments, name, gateway, {xrootd_meter_id(name): Meter(None, None, "xrootd")})
    worker = Worker(Credentials(arguments.ceph_conf, arguments.ceph_user))
    process.run(arguments, agent_id(arguments.node, arguments.rank), worker)


if __name__ == "__main__":
    main()
