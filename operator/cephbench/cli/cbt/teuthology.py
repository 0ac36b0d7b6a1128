"""The teuthology job around one of Ceph's own plans, which holds its hosts and its Ceph options."""

from collections.abc import Mapping

from cephbench.cli.cbt.ceph_conf import option_name
from cephbench.cli.cbt.keys import CbtSection
from cephbench.plan.options.allowed import ResolvedOptions


class TeuthologyJob:
    def __init__(self, top: CbtSection, tasks: list[object]) -> None:
        self._top = top
        named = [task for task in tasks if isinstance(task, Mapping)]
        plans = [task["cbt"] for task in named if "cbt" in task]
        if len(plans) != 1:
            raise top.refuse("tasks", f"it has {len(plans)} cbt tasks: keep exactly one")
        self.plan = CbtSection("cbt", plans[0], top.notes)
        layers = [CbtSection("ceph", task["ceph"], top.notes) for task in named if "ceph" in task]
        if len(tasks) > 1 + len(layers):
            top.note("tasks", "dropped all but cbt and ceph")
        self.options: ResolvedOptions = {}
        # As in teuthology, the overrides win.
        for layer in (*layers, top.section("overrides").section("ceph")):
            self._add(layer.section("conf"))

    def _add(self, conf: CbtSection) -> None:
        for name in conf.data:
            section = conf.section(name)
            for key in section.data:
                if not isinstance(value := section.value(key), str | int | float):
                    section.note(key, "dropped: it has no single value")
                    continue
                text = str(value).lower() if isinstance(value, bool) else str(value).strip().strip("\"'")
                self.options.setdefault(name, {})[option_name(key)] = text

    def hosts(self, role: str) -> set[str]:
        """Those with such a role, as osd.0 or ceph.osd.0, by their places in the job's list."""
        hosts = self._top.value("roles") or []
        if not (isinstance(hosts, list) and all(isinstance(roles, list) for roles in hosts)):
            raise self._top.refuse("roles", "must have a list of roles for each host, as in [[mon.a, osd.0, client.0]]")
        return {str(n) for n, roles in enumerate(hosts) if any(role in str(each).split(".")[:-1] for each in roles)}
