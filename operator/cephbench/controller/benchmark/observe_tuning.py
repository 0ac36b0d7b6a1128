"""Reads the reports of the pods that tune a run's nodes."""

import logging

from cephbench.api.base import Json
from cephbench.api.reference import Ref
from cephbench.controller.decide import pods
from cephbench.kube.client import ApiError, Kube
from cephbench.objects import tuners
from cephbench.protocol.node.tuning import TuningReport

logger = logging.getLogger(__name__)
_REPORTING = ((tuners.READER, "Succeeded"), (tuners.TUNER, "Running"), (tuners.RESTORER, "Succeeded"))


async def tuning_reports(kube: Kube, found: list[Json]) -> dict[str, TuningReport]:
    reports = {}
    for pod in found:
        if (pods.role(pod), pods.phase(pod)) not in _REPORTING:
            continue
        try:
            report = TuningReport.model_validate_json(await kube.last_log_line(Ref.of(pod)))
        except ApiError as error:
            # The kubelet may answer next time; the step's deadline bounds the wait.
            logger.warning("the log of pod %s cannot be read: %s", pods.name(pod), error)
            continue
        except ValueError as error:
            if pods.role(pod) == tuners.TUNER:
                # It is still at work, or is about to end with its reason.
                continue
            report = TuningReport(problems=[f"the report of pod {pods.name(pod)} cannot be read: {str(error)[:200]}"])
        reports[pod["metadata"]["labels"].get("batch.kubernetes.io/job-name", pods.name(pod))] = report
    return reports
