"""What the reading commands read: a resource with all its records, from a cluster or from an export."""

from dataclasses import dataclass

from cephbench.api.base import Json
from cephbench.api.benchmark import BenchmarkSpec
from cephbench.api.campaign_status import CampaignStatus
from cephbench.api.status import BenchmarkStatus
from cephbench.protocol.records import Record


@dataclass(frozen=True)
class Benchmark:
    name: str
    # As the API server gave it.
    resource: Json
    spec: BenchmarkSpec
    # With every row, those past the limit of the stored status too.
    status: BenchmarkStatus
    records: list[Record]


@dataclass(frozen=True)
class Campaign:
    name: str
    resource: Json
    status: CampaignStatus
    # The builds that it still owns.
    benchmarks: list[Benchmark]


Subject = Benchmark | Campaign
