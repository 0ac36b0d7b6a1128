"""A resolved run. It is stored before anything is made, so that no upgrade or edit can change a run midway."""

import re
import uuid
from collections import Counter
from functools import cached_property

from cephbench.api.base import Indexed, Model
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.cluster import Background, ProvisionerName
from cephbench.api.spec.pools import compresses
from cephbench.plan.checks.permissions import needs_block_devices
from cephbench.plan.facts import Node, Rook
from cephbench.plan.features.profiles import profiled_nodes
from cephbench.plan.media.layout import OsdLayout
from cephbench.plan.options.allowed import ResolvedOptions, osd_option
from cephbench.plan.placement import Placement
from cephbench.plan.settings import ExistingCluster, ExistingGateway, Runtime
from cephbench.protocol.measurement import (
    Encrypter,
    ExpectedCluster,
    ExpectedHost,
    Limits,
    LoadLimits,
    Measurement,
    Point,
    PoolPlan,
)
from cephbench.protocol.names import agent_id, extra_agent_id, meter_id, profiler_id
from cephbench.protocol.node.needs import Attachment, Need
from cephbench.protocol.volume_life import LifeCase
from cephbench.protocol.volumes import VolumeClaim
from cephbench.workloads.registry import KINDS, claims_of

# Each meter polls the conductor, which has its agents to serve as well.
MOST_METERS_IN_PODS = 2000
# The names of monitors, managers and metadata servers.
DAEMON_NAMES = "abcde"


class Owner(Model):
    """The CephBenchmark. Every name in a run derives from its UID."""

    namespace: str
    name: str
    uid: str

    @property
    def run_id(self) -> str:
        return self.uid.replace("-", "")[:10]

    @property
    def run_namespace(self) -> str:
        return f"cephbench-{self.short_name}-{self.run_id}"

    @property
    def short_name(self) -> str:
        return re.sub("[^a-z0-9]+", "-", self.name)[:30].strip("-")

    def derived_id(self, purpose: str) -> str:
        return str(uuid.uuid5(uuid.UUID(self.uid), purpose))


class RecordBudget(Model):
    """The bytes in etcd for the copies of the records that stay beside the benchmark."""

    limit: int
    for_trials: int
    # About the most that all records would come to with whole series.
    unthinned: int


class RunPlan(Indexed):
    owner: Owner
    spec: BenchmarkSpec
    runtime: Runtime
    provisioner: ProvisionerName
    reason: str
    image: str | None = None
    rook: Rook | None = None
    existing: ExistingCluster | None = None
    volume_limits: LoadLimits | None = None
    life_cases: list[LifeCase] = []
    # For a ladder: a pool under test → the pool of the storage class that it stands in for.
    class_pools: dict[str, str] = {}
    # Whether another operator makes the daemons' pods, so that we can put nothing into them and choose no OSD's id.
    delegates_daemons: bool = False
    # The first release put OSDs in RAM on loop devices before Linux 6.6, and such a run has to release them.
    loops_on_old_kernels: bool = True
    # A node → its name in the CRUSH map, where that is not the node's own.
    crush_hosts: dict[str, str] = {}
    nodes: list[Node]
    placement: Placement
    options: ResolvedOptions
    points: list[Point]
    osd_memory_target: int | None = None
    # With scratch devices, these are complete only once the nodes have been inspected.
    layout: OsdLayout = OsdLayout()
    pools: list[PoolPlan] = []
    metadata_pools: PoolPlan | None = None
    memory_bytes: int | None = None
    # Whether pods request the memory that is budgeted for them, where the spec states none.
    requests_memory: bool = False
    record_budget: RecordBudget | None = None
    needs: list[Need] = []
    # A node → where it joins the fabric, once it has been inspected.
    rdma_attachments: dict[str, Attachment] = {}

    @property
    def seed(self) -> int:
        return int(self.owner.run_id[:7], 16)

    @cached_property
    def on_block_devices(self) -> bool:
        """Whether the OSDs are more than files in their own pods' RAM, which take no privilege."""
        on_loops = self.loops_on_old_kernels and self.old_kernels
        return self.delegates_daemons or bool(needs_block_devices(self.spec) or on_loops)

    @property
    def encrypted_by(self) -> Encrypter | None:
        if not self.spec.cluster.osd_spec.encrypted:
            return None
        return "cephVolume" if self.delegates_daemons else "nodeJobs"

    @cached_property
    def old_kernels(self) -> list[str]:
        """The OSD nodes on which BlueStore cannot open a file in tmpfs without help."""
        with_osds = set(self.placement.osd)
        return [node.name for node in self.nodes if node.name in with_osds and not node.tmpfs_takes_direct_io]

    @cached_property
    def metered(self) -> bool:
        counted = self.on_block_devices and all(medium.counted for medium in self.layout.media)
        return counted and any(point.key.only_writes for point in self.points)

    @property
    def compressing_pools(self) -> list[str]:
        _, of_osds = osd_option(self.options, "bluestore_compression_mode") or ("", "none")
        return [pool.name for pool in self.pools if compresses(pool.compression.mode if pool.compression else of_osds)]

    @property
    def compresses_wire(self) -> bool:
        _, mode = osd_option(self.options, "ms_osd_compress_mode") or ("", "none")
        return compresses(mode)

    @property
    def counts_stored(self) -> bool:
        named = [rule.metric for rule in self.spec.expect or ()]
        named += [metric for rule in self.spec.compare or () for metric in rule.metrics]
        stated = any(point.compressible_percent is not None for point in self.points)
        return stated or bool(self.compressing_pools) or "storedRatio" in named

    @cached_property
    def claims(self) -> list[VolumeClaim]:
        """The volumes that the clients load."""
        return list(claims_of(self.points))

    @property
    def makes_claims(self) -> bool:
        return bool(self.claims or self.life_cases)

    @property
    def life_rounds(self) -> int:
        return len(self.life_cases) * life.repetitions if (life := self.spec.volume_life) else 0

    @property
    def clients_mount(self) -> bool:
        return self.maps_images or any(KINDS[point.key.engine].mounts for point in self.points)

    @property
    def maps_images(self) -> bool:
        return any(point.key.maps_images for point in self.points)

    @property
    def reaches_hosts(self) -> bool:
        """Whether any pod needs more than the Pod Security level `restricted` allows."""
        return bool(self.on_block_devices or self.clients_mount or self.spec.cluster.network.host_network or self.needs)

    @property
    def attaches_media(self) -> bool:
        osds = self.spec.cluster.osd_spec
        return bool(osds.uses_scratch_devices or osds.volumes)

    @property
    def nodes_to_inspect(self) -> list[str]:
        with_media = set(self.placement.osd if self.attaches_media else ())
        return [node.name for node in self.nodes if node.name in with_media or self.needs_on(node.name)]

    def needs_on(self, node: str) -> list[Need]:
        return [need for need in self.needs if any(node in self.placement.by_role[role] for role in need.roles)]

    @property
    def has_meters_in_pods(self) -> bool:
        return not self.on_block_devices and len(self.layout.osds) <= MOST_METERS_IN_PODS

    @property
    def speaks_msgr1(self) -> bool:
        """Whether the daemons must also speak Ceph's first protocol."""
        return any(KINDS[point.key.engine].speaks_msgr1(point) for point in self.points)

    def meters_on(self, node: str) -> list[str]:
        """The meters of a node's OSDs: one where the run has privilege anyway, and else one in each OSD's pod."""
        if not self.points:
            return []
        if self.on_block_devices:
            return [meter_id(node)]
        return [meter_id(node, osd.id) for osd in self.layout.osds_of(node) if self.has_meters_in_pods]

    @property
    def metered_servers(self) -> list[tuple[str, str]]:
        """A node, and what a meter watches there. Outside the daemons' pods, one watches all of a kind."""
        mds, rgw = self.placement.mds, self.placement.rgw
        if self.delegates_daemons:
            return list(dict.fromkeys([*((node, "mds") for node in mds), *((node, "rgw") for node in rgw)]))
        return [
            *((node, f"mds.{name}") for name, node in zip(DAEMON_NAMES, mds, strict=False)),
            *((node, f"rgw.{number}") for number, node in enumerate(rgw)),
        ]

    @cached_property
    def node_numbers(self) -> dict[str, int]:
        return {node.name: number for number, node in enumerate(self.nodes)}

    def node(self, name: str) -> Node:
        return self.nodes[self.node_numbers[name]]

    @property
    def existing_gateway(self) -> ExistingGateway | None:
        """The gateway of an existing cluster, if the run loads it."""
        if not (self.spec.joins_cluster and self.spec.through_gateway):
            return None
        return (self.existing or ExistingCluster(namespaces=[])).gateway

    def measurement(self, ready_timeout_seconds: float, s3_endpoint: str | None = None) -> Measurement:
        osds, built = self.spec.cluster.osd_spec, self.spec.builds_cluster
        limits = self.spec.clients.resources and self.spec.clients.resources.limits
        return Measurement(
            run_id=self.owner.run_id,
            seed=self.seed,
            cluster=self._expected_cluster() if built else None,
            limits=self.existing or Limits(),
            class_pools=self.class_pools,
            volume_limits=self.volume_limits or LoadLimits(),
            media="ram" if self.spec.in_ram else "files" if osds.file else "devices",
            pools=self.pools,
            points=self.points,
            agents=[agent_id(node, rank) for node, rank in self.placement.agent_slots],
            ready_timeout_seconds=ready_timeout_seconds,
            trial_record_bytes=self.record_budget.for_trials if self.record_budget else None,
            metadata_pools=self.metadata_pools,
            metadata_servers=len(self.placement.mds),
            gateways=len(self.placement.rgw),
            s3_endpoint=s3_endpoint,
            gateway_authorities=self.existing_gateway.ca_bundle if self.existing_gateway else None,
            extra_agents={
                role: [extra_agent_id(node, role, rank) for node, rank in self.placement.extra_slots(role)]
                for role in self.placement.extra
            },
            server_meters=[meter_id(node, server) for node, server in self.metered_servers],
            client_cpu_limit=(limits.cores or None) if limits else None,
            compressing_pools=self.compressing_pools,
            compresses_wire=self.compresses_wire,
            counts_stored=self.counts_stored,
            profilers=[profiler_id(node) for node in profiled_nodes(self.spec, self.placement)],
        )

    def _expected_cluster(self) -> ExpectedCluster:
        cluster = self.spec.cluster
        background = cluster.background or Background()
        return ExpectedCluster(
            mons=len(self.placement.mon),
            hosts=[self._expected_host(node) for node in self.placement.osd],
            object_store=cluster.store,
            file_system=cluster.file_system,
            separate_metadata=all(osd.metadata for osd in self.layout.osds),
            encrypted_by=self.encrypted_by,
            public_cidr=cluster.network.public_cidr,
            cluster_cidr=cluster.network.cluster_cidr,
            rdma_scope=rdma.scope if (rdma := cluster.network.active_rdma) else None,
            config=self.options,
            balancer=background.balancer,
            scrub=background.scrub,
        )

    def _expected_host(self, node: str) -> ExpectedHost:
        osds = self.layout.osds_of(node)
        devices = [name for medium in self.layout.media_on(node) for name in medium.counters]
        return ExpectedHost(
            node=node,
            crush_name=self.crush_hosts.get(node, node),
            osds=len(osds),
            rack=self.placement.racks.get(node),
            classes=Counter(osd.device_class for osd in osds if osd.device_class),
            metered_devices=devices if self.metered else [],
            encrypted_devices=[name for medium in self.layout.media_on(node) for name in medium.encrypted_devices],
            meters=self.meters_on(node),
        )
