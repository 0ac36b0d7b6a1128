"""The admin's settings, from a file or as the chart has them by default."""

import json
from importlib.resources import files
from typing import Any

from cephbench.api.base import Json
from cephbench.api.refusal import Refusal, parse
from cephbench.cli.errors import BadInput
from cephbench.cli.input.documents import read_documents
from cephbench.cli.input.manifests import objects_in
from cephbench.cli.output.streams import name_of
from cephbench.plan.settings import Settings

CONFIG_MAP = "cephbench-settings"
# No plan depends on these.
_RUNTIME = {"namespace": "cephbench-system", "name": "cephbench", "clientImage": "client"}


def chart_defaults() -> Json:
    defaults: Json = json.loads(files("cephbench.cli").joinpath("chart_defaults.json").read_bytes())
    return defaults


def _overlaid(base: Any, values: Any) -> Any:
    """The values laid over the base as Helm does it: mappings merge, and null removes."""
    if not (isinstance(base, dict) and isinstance(values, dict)):
        return values
    merged = base | {key: _overlaid(base.get(key), value) for key, value in values.items()}
    return {key: value for key, value in merged.items() if value is not None}


def settings_of(found: Json, source: str) -> Settings:
    """Reads the settings from the ConfigMap, from the settings.json in it, or from the chart's values."""
    try:
        if found.get("kind") == "ConfigMap":
            found = json.loads(found["data"]["settings.json"])
        if "runtime" not in found:
            own = {key: found[key] for key in ("images", "policy") if key in found}
            runtime = _RUNTIME | {"installsRook": (found.get("rook") or {}).get("install", False)}
            found = _overlaid(chart_defaults(), own) | {"runtime": runtime}
        return parse(Settings, found, "")
    except Refusal as refusal:
        raise BadInput(f"{source}: {refusal}") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise BadInput(f"{source}: this is not the ConfigMap {CONFIG_MAP}") from None


def read_settings(file: str | None) -> Settings:
    if not file:
        return settings_of({}, "the chart's defaults")
    found = [item for _, _, item in objects_in(read_documents(file))]
    if len(found) != 1 or not found[0].keys() & {"data", "images", "policy"}:
        remedy = f"give the chart's values, with policy or images, or the ConfigMap {CONFIG_MAP}"
        raise BadInput(f"{name_of(file)}: {remedy}")
    return settings_of(found[0], name_of(file))
