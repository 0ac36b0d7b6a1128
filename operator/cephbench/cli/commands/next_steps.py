"""What to do in each phase, and after each way to fail. RUN stands for the run's namespace."""

from typing import get_args

from cephbench.api.refusal import RefusalReason

_KEEP = "Run it again with `keepCluster: {when: OnFailure}`, and read the logs of the pods in its namespace."
_STEPS = {
    "Suspended": "Set spec.suspend to false.",
    "Queued": "Wait, or delete the benchmark that holds its nodes.",
    "Provisioning": "If that does not change, look at `kubectl -n RUN get pods,events`.",
    "Running": "Wait. The rows so far are in `cephbench results`.",
    "TearingDown": "Wait. The results are complete, and `cephbench results` shows them.",
    " ".join(get_args(RefusalReason)): "Mend the field that is named, and check it with `cephbench plan`.",
    "QueueTimeout ProvisionTimeout RunTimeout": "Mend what it waited for, or raise that limit in spec.timeouts.",
    "ImageUnavailable": "Check the chart's images, and that the nodes can pull them.",
    "MediaFailed": "Check the device that is named on its node.",
    "TuningFailed": "Check the setting that is named on its node, and that nothing else manages it.",
    "BadCredentials": "Have the admin check the Secret that policy.existingClusters names.",
    "ClusterNotReady ClusterMismatch ClusterLost BaselineFailed": _KEEP,
    "ConductorLost ConductorError BadRecord TrialFailed": _KEEP,
    "OptionNotApplied": "Check the option's name, section and value for this release of Ceph.",
    "PoolRejected": "Change the pool's setting that Ceph objects to.",
    "DaemonLost": f"If it ran out of memory, give it more. {_KEEP}",
    "ClientsLost": "Check the clients' resources and their nodes.",
    "FaultRefused": "Lower the fault's count, or add OSDs.",
    "OsdFull": "Lower dataSet, or use larger media. On an existing cluster, free some space.",
    "ClusterUnhealthy": "Run it again once `ceph status` no longer shows what the message names.",
    "HealthLost": "Tell the cluster's admin what the message names. If the load caused it, lower concurrency.",
    "TimeLimitReached": "Lower dataSet or the number of trials, or have the admin raise the cluster's maxDuration.",
    "InvalidResults": "Mend the findings below that void rows, and run it again.",
    "ExpectationsNotMet": "See what limited it, below. If the rule is wrong, edit spec.expect: it is judged anew.",
    "NotJudged": "Restore the benchmark's record ConfigMaps, or run it again.",
    "RecordsNotCopied": "Raise the namespace's quota of ConfigMaps. Records that were given up cannot be had again.",
    "WaitingForNodes": "Bring back the nodes that are named, or delete it and ask for fewer.",
    "Restored": "Nothing is run for a restored resource. To run it, delete it and apply your own manifest.",
    "OperatorError": "Read the operator's log. If the operator was rolled back, upgrade it again.",
    "RunNamespaceLost": "Find out who deleted or took the namespace RUN, and run it again.",
    "RunStateLost": "Delete the namespace RUN, and free its media by hand.",
    "Interrupted": "Run it again for the rest. What had finished is in its results.",
    "Deleted": "Wait for its teardown to end.",
    "TeardownIncomplete": "Remove what is named. A device stays claimed until its wipe has been verified.",
    "GateFailed": "Read the comparisons in `cephbench results`, which has the worst first.",
    "BuildsFailed ComparisonsIncomplete": "Mend what the builds lack, and change spec.seed to run a new round.",
}
BASELINE_FINDINGS = {
    "SlowDevice": "Check the device, or take it off its node's list.",
    "SlowLink": "Check the link's speed, cable and MTU at both ends.",
    "DepthNotReached": "Lower the test's concurrency, or give the node more CPU.",
}


def next_step(reason: str, *, local: bool = False) -> str | None:
    step = next((step for reasons, step in _STEPS.items() if reason in reasons.split()), None)
    return step.replace(_KEEP, "Mend what the message names, and run it again.") if step and local else step
