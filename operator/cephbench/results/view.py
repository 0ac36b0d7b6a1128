"""A benchmark at one moment, wherever it runs: all that judging it and stating its conditions need."""

from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from functools import cached_property

from cephbench.api.base import Json
from cephbench.api.status.benchmark import BenchmarkStatus
from cephbench.plan.run import Owner
from cephbench.results.record_log import RecordLog


@dataclass(frozen=True)
class BenchmarkView:
    owner: Owner
    now: datetime
    benchmark: Json | None
    _: KW_ONLY
    log: RecordLog | None = None
    # This has only what spec.expect and spec.compare come to, and only in a pass that has judged them afresh.
    judgement: BenchmarkStatus | None = None

    @cached_property
    def status(self) -> BenchmarkStatus:
        return BenchmarkStatus.model_validate((self.benchmark or {}).get("status", {}))

    def is_anothers(self, status: BenchmarkStatus) -> bool:
        return status.run_namespace not in (None, self.owner.run_namespace)

    def seconds_since(self, moment: datetime) -> float:
        return (self.now - moment).total_seconds()
