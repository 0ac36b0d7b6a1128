"""What the admin sets in the chart. The policy is closed unless a value opens it."""

from typing import Annotated, Literal

from pydantic import Field

from cephbench.api.base import Input
from cephbench.api.units import MIB, Size
from cephbench.protocol.measurement import Limits, LoadLimits


class SecretReference(Input):
    namespace: str
    name: str


class RookReference(Input):
    namespace: str


class ExistingGateway(Input):
    # With no path, as in https://s3.example.com:8443.
    endpoint: Annotated[str, Field(pattern=r"^https?://[^/\s@?#]+$")]
    secret: SecretReference
    # Where the gateway keeps the objects of that user's new buckets.
    data_pool: str
    # In PEM. With none, the usual public authorities are trusted.
    ca_bundle: str = ""


class ExistingCluster(Limits):
    # The namespaces whose benchmarks may load it.
    namespaces: list[str]
    rook: RookReference | None = None
    secret: SecretReference | None = None
    gateway: ExistingGateway | None = Field(default=None, alias="s3")


class Policy(Input):
    images: list[str] = []
    node_selector: dict[str, str] = {}
    tolerations: list[str] = []
    storage_classes: list[str] = []
    volume_limits: LoadLimits = LoadLimits(max_in_flight=256)
    max_memory: Annotated[int, Size("0")] = 0
    max_file_size_per_node: Annotated[int, Size("0")] = 0
    max_record_size_per_run: Annotated[int, Size("512Ki")] = 32 * MIB
    max_log_size_per_run: Annotated[int, Size("0")] = 4 * MIB
    host_network: bool = False
    rdma: bool = False
    rdma_resources: list[str] = []
    privileged: bool = False
    shared_rook: bool = False
    cpu_latency: bool = False
    sysctls: list[str] = []
    read_ahead: bool = False
    profiles: bool = False
    ceph_options: list[str] = []
    extra_ceph_options: list[str] = []
    existing_clusters: dict[str, ExistingCluster] = {}


class Runtime(Input):
    """How this installation runs its pods. A run keeps the one that its clients were started with."""

    # The operator's namespace, and the name of its service account, which also prefixes its cluster roles.
    namespace: str
    name: str
    client_image: str
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    # The names of Secrets in the operator's namespace.
    image_pull_secrets: list[str] = []
    pod_labels: dict[str, str] = {}
    pod_annotations: dict[str, str] = {}
    priority_class_name: str = ""
    namespace_labels: dict[str, str] = {}
    namespace_annotations: dict[str, str] = {}
    installs_rook: bool = False
    on_openshift: bool = False


class ArchiveBucket(Input):
    """Where finished runs are archived. With no bucket, they are not."""

    bucket: str = ""
    prefix: str = ""
    endpoint: str = ""
    region: str = ""

    @property
    def folder(self) -> str:
        return self.bucket and f"s3://{self.bucket}/{self.prefix.strip('/')}".removesuffix("/") + "/"


class Settings(Input):
    runtime: Runtime
    images: dict[str, str]
    policy: Policy = Policy()
    archive: ArchiveBucket = ArchiveBucket()
