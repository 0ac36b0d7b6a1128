"""What each phase and each reason means, and what to do about it. `why` and the reference both print these.

A next step may hold {namespace}, which is the run's, and {again}, which says how to look into a failure.
"""

from typing import NamedTuple


class ReasonHelp(NamedTuple):
    meaning: str
    next_step: str


_CORRECT = "Correct the field that is named, and check it with `cephbench plan`."
_WAITED = "Fix what it waited for, or raise that limit in spec.timeouts."
_NEW_ROUND = "Fix what the builds lack, and run `cephbench start` for a new round."
_CUT_SHORT = "What had finished is in its results. To measure all, run it again."

AT_WORK = {
    "Suspended": ReasonHelp("The spec is checked and planned, and nothing is started.", "Set spec.suspend to false."),
    "Queued": ReasonHelp(
        "Another benchmark holds a node, a physical host, Rook or an existing cluster that this one needs.",
        "Wait, or delete the benchmark that holds its nodes.",
    ),
    "WaitingForNodes": ReasonHelp(
        "A node that the run needs is cordoned, not ready or missing.",
        "Bring back the nodes that are named, or delete it and ask for fewer.",
    ),
    "Admitting": ReasonHelp("The operator is claiming the run's nodes.", "Wait."),
    "Provisioning": ReasonHelp(
        "The operator is making the media, any baseline, the daemons and the clients.",
        "If that does not change, look at `kubectl -n {namespace} get pods,events`.",
    ),
    "Running": ReasonHelp("The trials are under way.", "Wait. The rows so far are in `cephbench results`."),
    "TearingDown": ReasonHelp(
        "The operator is stopping the pods, releasing the media and removing the run's namespace.",
        "Wait. The measuring is over, and `cephbench results` shows any rows.",
    ),
    "Deleted": ReasonHelp("The benchmark is being deleted.", "Wait for its teardown to end."),
}

REFUSED = {
    "InvalidSpec": ReasonHelp("A value in the spec cannot work.", _CORRECT),
    "NotAllowed": ReasonHelp("The spec asks for something that the admin's policy does not allow.", _CORRECT),
    "TooLarge": ReasonHelp("The spec is past one of cephbench's limits.", _CORRECT),
    "NotEnoughNodes": ReasonHelp(
        "Too few nodes would fit, even if all were ready. On a new install, the nodes usually lack their label.",
        _CORRECT,
    ),
    "NotEnoughMemory": ReasonHelp("The run needs more RAM than a host, a limit or the policy allows.", _CORRECT),
    "PoolInfeasible": ReasonHelp("Ceph would reject a pool, or would never make it clean.", _CORRECT),
    "DataSetTooLarge": ReasonHelp(
        "The data would fill an OSD past 60%, or pass an existing cluster's limits. The real cluster is checked too,"
        " so this can also come after it is built.",
        _CORRECT,
    ),
    "RookUnable": ReasonHelp("Rook cannot build this cluster, but the provisioner direct can.", _CORRECT),
    "DevicesRefused": ReasonHelp("Too few devices are listed, blank and match the spec.", _CORRECT),
    "NodeUnable": ReasonHelp(
        "A node lacks a kernel module, a device or a privilege that the spec needs.",
        "Do as the message says. Only the node can tell this, so `cephbench plan` does not.",
    ),
}

FAILED = {
    "QueueTimeout": ReasonHelp("The benchmark waited for its nodes until timeouts.queue had passed.", _WAITED),
    "ProvisionTimeout": ReasonHelp("The cluster was not built within timeouts.provision.", _WAITED),
    "RunTimeout": ReasonHelp("The trials did not end within timeouts.run.", _WAITED),
    "ImageUnavailable": ReasonHelp(
        "An image's name is invalid, or its pull keeps failing.",
        "Check the chart's images and imagePullSecrets, and that the nodes reach the registry.",
    ),
    "VolumeUnavailable": ReasonHelp(
        "A volume could not be made, attached or copied, or its claim could have got a volume that was there before.",
        "Fix what the driver or the quota says. If the class is only slow, raise timeouts.volumes.",
    ),
    "MediaFailed": ReasonHelp(
        "A node could not inspect or prepare its media.", "Check the device that is named on its node."
    ),
    "TuningFailed": ReasonHelp(
        "A kernel setting could not be set, read back as something else, or did not stay.",
        "Check the setting that is named on its node, and that nothing else manages it.",
    ),
    "BadCredentials": ReasonHelp(
        "The Secret of an existing cluster is missing or incomplete.",
        "Have the admin check the Secret that policy.existingClusters names.",
    ),
    "BaselineFailed": ReasonHelp(
        "A device was not blank, a probe's pod was lost, or fio or iperf3 gave no figure.", "{again}"
    ),
    "ClusterNotReady": ReasonHelp("Ceph's daemons were not up, or its pools were not clean, in time.", "{again}"),
    "ClusterMismatch": ReasonHelp("The cluster that Ceph reports is not the one that the spec asks for.", "{again}"),
    "OptionNotApplied": ReasonHelp(
        "A daemon runs with another value than cluster.config gives, or the image could not check the options.",
        "Check the option's name, section and value for this release of Ceph.",
    ),
    "PoolRejected": ReasonHelp(
        "Ceph refused a pool's setting or reports another, or the pool would disturb an existing cluster.",
        "Change the pool's setting that Ceph objects to.",
    ),
    "FaultRefused": ReasonHelp(
        "By Ceph's own map, the fault would stop a pool or leave it no room to recover.",
        "Lower the fault's count, or add OSDs.",
    ),
    "DaemonLost": ReasonHelp(
        "One of the cluster's daemons ended. Only gateways are started again, and only so often.", "{again}"
    ),
    "ClusterLost": ReasonHelp("Ceph stopped answering.", "{again}"),
    "ClientsLost": ReasonHelp(
        "A client never came, or was lost too often.", "Check the clients' resources and their nodes."
    ),
    "ConductorLost": ReasonHelp(
        "The pod that directs the run was lost too often, or a new one could not start in time.",
        "Check the conductor's node, and what evicts pods there.",
    ),
    "ConductorError": ReasonHelp(
        "The pod that directs the run met an error, or Kubernetes refused one of its records for five minutes.",
        "{again}",
    ),
    "BadRecord": ReasonHelp("The pod that directs the run published a record that cannot be used.", "{again}"),
    "OsdFull": ReasonHelp(
        "An OSD filled up during a trial, or an existing cluster has no room.",
        "Lower dataSet, or use larger media. On an existing cluster, free some space.",
    ),
    "ClusterUnhealthy": ReasonHelp(
        "The existing cluster was not healthy, so no load was started.",
        "Run it again once `ceph status` no longer shows what the message names.",
    ),
    "HealthLost": ReasonHelp(
        "The existing cluster stopped being healthy, so the load was stopped.",
        "Tell the cluster's admin what the message names. If the load caused it, lower concurrency.",
    ),
    "TimeLimitReached": ReasonHelp(
        "The run used up the time that the policy gives it on an existing cluster or on volumes.",
        "Lower dataSet or the number of trials, or have the admin raise the policy's maxDuration.",
    ),
    "TrialFailed": ReasonHelp("A trial gave no figure.", "{again}"),
    "InvalidResults": ReasonHelp(
        "A row is void, so its figures must not be used.", "Fix the findings that void rows, and run it again."
    ),
    "ExpectationsNotMet": ReasonHelp(
        "A result is outside a limit in expect.",
        "See what limited it. If the rule is wrong, edit spec.expect: it is judged anew.",
    ),
    "NotJudged": ReasonHelp(
        "A record was deleted or replaced, so the rules cannot be judged. The operator tries again every ten minutes.",
        "Restore the benchmark's record ConfigMaps, or run it again.",
    ),
    "RecordsNotCopied": ReasonHelp(
        "The run measured well, but Kubernetes refused the copies of its records.",
        "Raise the namespace's quota of ConfigMaps. Records that were given up cannot be had again.",
    ),
    "Restored": ReasonHelp(
        "The resource comes from a backup, so nothing is run for it.",
        "To run it, delete it and apply your own manifest.",
    ),
    "OperatorError": ReasonHelp(
        "For a minute the operator could not read the resource or its stored state, or met a fault of its own.",
        "Read the operator's log. If the operator was rolled back, upgrade it again.",
    ),
    "RunNamespaceLost": ReasonHelp(
        "The run's namespace was deleted, or another has its name. Media are released, but volumes go back unwiped.",
        "Find out who deleted or took the namespace {namespace}, and run it again.",
    ),
    "RunStateLost": ReasonHelp(
        "Someone deleted the run's ConfigMap in the operator's namespace.",
        "Delete the namespace {namespace}, and free its media by hand.",
    ),
    "TeardownIncomplete": ReasonHelp(
        "Something could not be removed within timeouts.teardown. The operator keeps trying.",
        "Remove what is named. A device stays claimed until its wipe has been verified.",
    ),
    "Stopped": ReasonHelp("Someone ended it early.", _CUT_SHORT),
    "Interrupted": ReasonHelp(
        "A signal ended `run --local`, or a campaign's next build could not start there.", _CUT_SHORT
    ),
}

OF_CAMPAIGNS = {
    "GateFailed": ReasonHelp(
        "A comparison came to a verdict that failOn lists, or a regression is open.",
        "Read `cephbench results`, which has the worst first. If a regression is open, it says how to accept it.",
    ),
    "Undecided": ReasonHelp(
        "A loss above toleratedLossPercent is neither proven nor ruled out.",
        "If the loss is large, look for its cause. To decide it, raise builds or maxBuilds, or toleratedLossPercent.",
    ),
    "NoCulprit": ReasonHelp(
        "A bisection confirmed no culprit, and cannot say that there is no loss either.",
        "If the builds ran out, raise bisect.maxBuilds. If they failed, fix that and run `cephbench start`.",
    ),
    "NoWinner": ReasonHelp(
        "A search has no configuration that ran, kept its limits and could be compared in every fresh build.",
        "See status.search.builds. Loosen subjectTo, change the values, or raise search.maxBuilds.",
    ),
    "BuildsFailed": ReasonHelp("A build failed or has void rows.", _NEW_ROUND),
    "BuildsDeleted": ReasonHelp(
        "An edit asks for the last round to be judged again, but builds of it are gone. Its results stay as they were.",
        "Take the edit back, or start another round with `cephbench start`.",
    ),
    "ComparisonsIncomplete": ReasonHelp(
        "A figure that failOn should judge was not measured, or could not be compared.", _NEW_ROUND
    ),
}

REASONS = AT_WORK | REFUSED | FAILED | OF_CAMPAIGNS
