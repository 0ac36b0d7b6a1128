"""Asks the Ceph of any image whether it takes the user's options. That takes no cluster and no privilege."""

from cephbench.api.base import Json
from cephbench.objects import builders
from cephbench.plan.options.rocksdb import is_rocksdb_string
from cephbench.plan.options.schema import client_schema, schema_of
from cephbench.plan.run import RunPlan

JOB = "options"
REFUSED = 3
# $OPTIONS has a line of SECTION NAME VALUE for each option. $REPORT gets a line for each that is refused.
SCRIPT = r"""
cd "$FOLDER"
version=$(ceph-conf --version | cut -d ' ' -f 3)
own=(-c /dev/null --log-file '' --log-to-stderr=false)
mon=(ceph-mon "${own[@]}" -i a --mkfs --monmap map --mon-data mon)
mon+=(--auth-cluster-required none --auth-service-required none)
status=0
refuse() {
  printf 'spec.cluster.config.%s.%s: Ceph %s says: %.200s\n' "$section" "$name" "$version" "$1" >>"$REPORT"
  status=REFUSED
}
while read -r section name value; do
  if ! said=$(ceph-conf "${own[@]}" --show-config-value "$name" 2>&1) ||
    ! said=$(ceph-conf "${own[@]}" "--$name=$value" --show-config-value "$name" 2>&1); then
    refuse "${said%%$'\n'*}"
  elif [[ $name == *_rocksdb_options* ]]; then
    # Only RocksDB can judge its string, and a monitor's store is the quickest one to make.
    if [[ ! -e map ]]; then
      monmaptool --create --addv a '[v2:127.0.0.1:3300]' map
      # If this fails too, the fault is not the user's.
      "${mon[@]}"
    fi
    # A monitor that fails sometimes exits before it has logged why.
    for _ in {1..6}; do
      rm -rf mon
      if said=$("${mon[@]}" "--mon-rocksdb-options=$value" 2>&1); then continue 2; fi
      if said=$(grep -m 1 -oE '(Invalid argument|Not implemented|NotFound): .*' <<<"$said"); then break; fi
    done
    refuse "${said:-RocksDB does not open with these settings}"
  fi
done <<<"$OPTIONS"
exit $status
""".replace("REFUSED", str(REFUSED))


def lines(plan: RunPlan, *, with_clients: bool) -> str:
    """The script's $OPTIONS. Clients in pods have libraries of their own, whose options the plan has checked."""
    return "\n".join(
        f"{section} {name} {value}"
        for section, written in plan.options.items()
        for name, value in written.items()
        if with_clients or section != "client" or name.startswith("rgw_") or name not in client_schema().options
    )


def is_needed(plan: RunPlan) -> bool:
    """Whether the plan has left anything unchecked."""
    if not (plan.spec.builds_cluster and plan.spec.workloads and lines(plan, with_clients=False)):
        return False
    return not schema_of(plan.image) or any(is_rocksdb_string(name) for each in plan.options.values() for name in each)


def job(plan: RunPlan) -> Json:
    env = {"OPTIONS": lines(plan, with_clients=False), "FOLDER": "/tmp", "REPORT": "/dev/termination-log"}
    main = builders.container(plan, JOB, builders.shell(SCRIPT), [], privileged=False, **env) | {"image": plan.image}
    where = builders.placed(plan, plan.spec.cluster.daemon_spec.mon, plan.placement.mon[:1])
    return builders.job(plan, JOB, JOB, builders.pod_spec(main, [], **where))
