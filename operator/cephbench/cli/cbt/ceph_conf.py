"""A plan's Ceph options: those of the ceph.conf that lies beside it, or of its teuthology job."""

import configparser
import re
from collections import defaultdict
from collections.abc import Callable

from cephbench.api.base import Json
from cephbench.api.refusal import Refusal, parse
from cephbench.api.spec.cluster import Cluster, Config
from cephbench.cli.cbt.keys import CbtSection, Notes, printable
from cephbench.plan.options.allowed import ResolvedOptions, is_allowed, is_reserved, read_options
from cephbench.plan.options.effects import without_effect
from cephbench.plan.options.schema import OptionSchema, known_names, schema_of
from cephbench.plan.settings import Policy, Settings

_SECTIONS = [field.alias or name for name, field in Config.model_fields.items()]
_DAEMON = re.compile(r"(osd|mon|mgr|mds|client)\..*")


def option_name(key: str) -> str:
    """Ceph reads spaces and dashes in a name as underscores."""
    return re.sub(r"[\s-]+", "_", key)


def _parsed(name: str, text: str) -> ResolvedOptions:
    parser = configparser.RawConfigParser(
        delimiters="=", inline_comment_prefixes=("#", ";"), strict=False, default_section="\n"
    )
    parser.optionxform = option_name  # type: ignore[assignment,method-assign]
    lines = re.sub(r"\\\r?\n", "", text.removeprefix("\ufeff")).splitlines()
    try:
        # To Ceph an indent means nothing.
        parser.read_file(line.strip() for line in lines)
    except configparser.ParsingError as error:
        line = getattr(error, "lineno", None) or error.errors[0][0]
        problem = "write `name = value`, under a section such as [global]"
        raise Refusal("InvalidSpec", f"{printable(name)}, line {line}", problem) from None
    return {section: {k: v.strip("\"'") for k, v in parser.items(section)} for section in parser.sections()}


class CephConf:
    def __init__(self, name: str, options: ResolvedOptions, notes: Notes) -> None:
        self.name, self._left, self._notes = printable(name), options, notes

    @classmethod
    def beside(cls, cluster: CbtSection, read_beside: Callable[[str], str | None]) -> "CephConf":
        named = re.split(r"[/\\]", cluster.text("conf_file", "ceph.conf"))[-1]
        for name in dict.fromkeys((named, "ceph.conf")):
            if re.fullmatch(r"\w[\w.+-]{0,200}", name) and (text := read_beside(name)) is not None:
                if name != named or not cluster.has("conf_file"):
                    cluster.note("conf_file", "guessed that the ceph.conf beside the plan is the one")
                return cls(name, _parsed(name, text), cluster.notes)
        cluster.note("conf_file", "no such file lies beside the plan; guessed BlueStore with Ceph's default options")
        return cls("", {}, cluster.notes)

    def take(self, option: str, daemon: str) -> str | None:
        """An option that becomes a field of the spec, as that kind of daemon would see it."""
        found = [self._left.get(section, {}).pop(option, None) for section in (daemon, "global")]
        return next(filter(None, found), None)

    def note(self, option: str, text: str) -> None:
        self._notes.add(f"{self.name} {option}", text)

    def config(self, settings: Settings, *, filestore: bool) -> Json:
        """The options that the policy allows and the release has. All others are noted, by name alone."""
        schema = schema_of(settings.images.get("filestore" if filestore else "default"))
        config = defaultdict[str, Json](dict)
        dropped = defaultdict[tuple[str, str], dict[str, None]](dict)
        for section, options in self._left.items():
            where = _DAEMON.sub(r"\1.*", section) if _DAEMON.fullmatch(section) else printable(section)
            for key, value in options.items():
                if problem := _problem(section, key, value, settings.policy, schema):
                    dropped[where, problem][printable(key)] = None
                else:
                    config[section][key] = int(value) if re.fullmatch("0|[1-9][0-9]{0,14}", value) else value
        texts = {section: {key: str(value) for key, value in kept.items()} for section, kept in config.items()}
        for section, key, (cause, _) in without_effect(texts, mclock_by_default=not filestore):
            del config[section][key]
            dropped[section, cause][key] = None
        for (where, problem), keys in dropped.items():
            self.note(f"[{where}]", f"dropped {', '.join(keys)}: {problem}")
        return {section: kept for section, kept in config.items() if kept}


def _problem(section: str, key: str, value: str, policy: Policy, schema: OptionSchema | None) -> str | None:
    if section not in _SECTIONS:
        return f"only the sections {', '.join(_SECTIONS)} carry over"
    if is_reserved(key):
        return "cephbench keeps this option to itself"
    if not is_allowed(key, policy):
        if key not in known_names():
            return "no release that cephbench knows has it"
        return "the policy does not allow it; policy.extraCephOptions opens more"
    try:
        read_options(parse(Cluster, {"config": {section: {key: value}}}), policy, schema)
    except Refusal as refusal:
        return refusal.problem
    return None
