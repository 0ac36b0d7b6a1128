"""Reads manifests, and refuses by line what the API server or the operator would."""

import contextlib
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, Field

from cephbench.api.base import Input, Json, without_nulls
from cephbench.api.refusal import Refusal, for_each, listing, parse
from cephbench.api.spec.benchmark import BenchmarkSpec
from cephbench.api.spec.campaign import CampaignSpec
from cephbench.api.spelling.characters import odd_character
from cephbench.api.status import campaign
from cephbench.cli.errors import BadInput, Problem
from cephbench.cli.input.documents import Document, read_documents
from cephbench.cli.output.streams import name_of, note
from cephbench.plan.campaign.configurations import CampaignPlan, Configuration, ConfigurationRefusal, blamed_on
from cephbench.plan.campaign.planner import plan_campaign
from cephbench.plan.checks.further import read_whole
from cephbench.plan.run import Owner

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")
_Kind = Literal["CephBenchmark", "CephBenchmarkCampaign"]
_MOST_REFUSED = 10
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
# What `kubectl get -o yaml` adds, and a new resource must not bring along.
_SET_BY_SERVER = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "finalizers")


def _read_name(name: str) -> str:
    if len(name) > 253 or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", name):
        raise ValueError("a name is up to 253 of a-z, 0-9, - and ., and starts and ends with a letter or a digit")
    return name


def _field(written: object, name: str) -> object:
    return written.get(name) if isinstance(written, dict) else None


def _in_its_types(written: Any, tidied: Any) -> Any:
    """The API server takes no lone value for a list, and no fraction for a duration: 1.5 has to be sent as 1.5s."""
    if isinstance(written, dict):
        return {key: _in_its_types(item, tidied.get(key, item)) for key, item in written.items()}
    if isinstance(written, list):
        return list(map(_in_its_types, written, tidied))
    if isinstance(tidied, list):
        return [_in_its_types(written, tidied[0])]
    return tidied if isinstance(written, float) and tidied == f"{written}s" else written


class _Metadata(Input):
    name: Annotated[str, AfterValidator(_read_name)] | None = None
    generate_name: Annotated[str, Field(max_length=253, pattern="^[a-z0-9][-a-z0-9.]*$")] | None = None
    namespace: Annotated[str, Field(max_length=63, pattern=f"^({_LABEL})?$")] | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: list[Json] | None = None


class _Envelope(Input):
    kind: _Kind
    api_version: Literal["cephbench.io/v1alpha1"]
    metadata: _Metadata
    spec: Json


@dataclass(frozen=True)
class Manifest:
    document: Document
    # Its place in the document, if that is a List.
    prefix: str
    body: Json

    @property
    def name(self) -> str:
        return str(self.body["metadata"].get("name") or self.body["metadata"]["generateName"].rstrip("-."))

    @property
    def is_campaign(self) -> bool:
        return bool(self.body["kind"] == campaign.KIND)

    @property
    def sendable(self) -> Json:
        """As it was written, so that kubectl would change nothing, but for what the API server would not take."""
        spec, model = self.body["spec"], CampaignSpec if self.is_campaign else BenchmarkSpec
        return self.body | {"spec": _in_its_types(spec, model.tidied(spec))}

    def spec(self) -> BenchmarkSpec:
        return parse(BenchmarkSpec, self.body["spec"], new=True)

    def campaign_plan(self) -> CampaignPlan:
        return plan_campaign(self.body["spec"], datetime.now(UTC))

    def owner(self, namespace: str) -> Owner:
        """An owner for a plan that is only looked at. A run's names and seed follow from the UID that it is given."""
        return Owner(namespace=namespace, name=self.name, uid=str(uuid.UUID(int=0)))

    def namespace(self, asked: str | None) -> str | None:
        own: str | None = self.body["metadata"].get("namespace")
        if own and asked and own != asked:
            raise self.refused("metadata.namespace", f"it is {own}, and --namespace is {asked}: give only one")
        return own or asked

    def refused(self, field: str, problem: str, written_at: str = "") -> BadInput:
        where = self.document.where(written_at or self.prefix + field)
        return BadInput(f"{where}: {field or 'the document'}: {problem}")

    def _written_at(self, refusal: ConfigurationRefusal) -> str:
        """The field of a campaign's build is in a variant's patch, in the matrix, or else in the template."""
        inner = refusal.field_of_build.removeprefix("spec")
        spec = self.body["spec"]
        lists = {"variants": spec.get("variants"), "bisect.patches": _field(spec.get("bisect"), "patches")}
        patches = [
            f"spec.{path}[{n}].patch{inner}"
            for path, listed in lists.items()
            for n, variant in enumerate(listed if isinstance(listed, list) else ())
            if _field(variant, "name") == refusal.variant
        ]
        patches += ["spec.bisect.images"] if inner == ".cluster.image" else []
        places = (self.prefix + place for place in (*patches, f"spec.matrix{inner}"))
        return next((at for at in places if at in self.document.lines), f"{self.prefix}spec.template.spec{inner}")

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            raise self._all_of(refusal) from None

    def _all_of(self, refusal: Refusal) -> BadInput:
        """In the order of the file."""
        places = [
            (self._written_at(each) if isinstance(each, ConfigurationRefusal) else self.prefix + each.field, each)
            for each in refusal.each
        ]
        places.sort(key=lambda place: self.document.line(place[0]))
        return _together([self.refused(each.field, each.problem, at) for at, each in places])


Planner = Callable[[Manifest], object]


def _together(errors: Sequence[BadInput]) -> BadInput:
    return BadInput("\n".join(map(str, errors)))


def for_all(items: Iterable[_Item], attempt: Callable[[_Item], _Outcome]) -> list[_Outcome]:
    """Goes on after an item that is refused, and then raises all the errors together."""
    outcomes, errors = [], []
    for item in items:
        try:
            outcomes.append(attempt(item))
        except BadInput as error:
            errors.append(error)
        if len(errors) == _MOST_REFUSED:
            break
    if errors:
        raise _together(errors)
    return outcomes


def _objects(document: Document) -> Iterator[tuple[str, Json]]:
    value = document.value
    listed = isinstance(value, dict) and str(value.get("kind")).endswith("List")
    items = value.get("items") if listed else None
    found = {f"items[{n}].": item for n, item in enumerate(items)} if isinstance(items, list) else {"": value}
    for prefix, item in found.items():
        if not isinstance(item, dict):
            odd = isinstance(item, str) and odd_character(item)
            cause = f", but it has {odd}" if odd else ""
            raise BadInput(f"{document.where(prefix)}: this must be a mapping with apiVersion and kind{cause}")
        yield prefix, item


def objects_in(documents: Sequence[Document]) -> Iterator[tuple[Document, str, Json]]:
    """Each Kubernetes object, with its place in its document."""
    for document in documents:
        if document.doubts:
            raise BadInput(document.doubts[0])
        yield from ((document, prefix, item) for prefix, item in _objects(document))


def _is_of_another_kind(item: Json) -> bool:
    """One that only misspells our kind or our group is ours, and is refused."""
    named = [item.get("apiVersion"), item.get("kind")]
    return all(isinstance(each, str) and "cephbench" not in each.lower() for each in named)


def _manifest(document: Document, prefix: str, written: Json) -> Manifest:
    # A null inside a campaign's template or patches is refused, and so has to stay.
    body = without_nulls(written, depth=2) if written.get("kind") == campaign.KIND else without_nulls(written)
    body.pop("status", None)
    if isinstance(body.get("metadata"), dict):
        body["metadata"] = {key: value for key, value in body["metadata"].items() if key not in _SET_BY_SERVER}
    return Manifest(document, prefix, body)


def _check_envelope(manifest: Manifest) -> None:
    with manifest.blamed():
        metadata = parse(_Envelope, manifest.body, "").metadata
    if not (metadata.name or metadata.generate_name):
        raise manifest.refused("metadata.name", "give it a name")


def _parse(manifest: Manifest) -> None:
    def parse_build(configuration: Configuration) -> None:
        with blamed_on(configuration):
            parse(BenchmarkSpec, configuration.written, new=True)

    if manifest.is_campaign:
        for_each(manifest.campaign_plan().configurations, parse_build)
    else:
        manifest.spec()


def _checked(document: Document, prefix: str, written: Json, planner: Planner | None) -> Manifest:
    written = _Envelope.tidied(written)
    manifest = _manifest(document, prefix, written)
    if "benchmarks" in written:
        raise manifest.refused("benchmarks", "this looks like a CBT plan: convert it with `cephbench import cbt`")

    def read(spec: Json) -> None:
        mended = _manifest(document, prefix, written | {"spec": spec})
        _parse(mended)
        if planner and not errors:
            # Without a cluster to plan on, the errors that were found before are still worth telling.
            with contextlib.suppress(Problem):
                planner(mended)

    errors = list(map(BadInput, document.doubts[:_MOST_REFUSED]))
    try:
        _check_envelope(manifest)
    except BadInput as error:
        errors.append(error)
    if written.get("kind") in get_args(_Kind) and isinstance(written.get("spec"), dict):
        try:
            with manifest.blamed():
                read_whole(written, read)
        except BadInput as error:
            errors.append(error)
    if errors:
        raise _together(errors)
    return manifest


def _ours_in(files: Sequence[str]) -> list[tuple[Document, str, Json]]:
    def objects_of(file: str) -> list[tuple[Document, str, Json]]:
        if not (found := [(each, *place) for each in read_documents(file) for place in _objects(each)]):
            raise BadInput(f"{name_of(file)}: there is no manifest in it")
        return found

    found = [each for of_file in for_all(files, objects_of) for each in of_file]
    ours = [each for each in found if not _is_of_another_kind(each[2])]
    others = [f"{item['kind']} ({document.where(at)})" for document, at, item in found if _is_of_another_kind(item)]
    if not ours:
        kinds = " or ".join(get_args(_Kind))
        raise BadInput(f"there is no {kinds}, but only other kinds, which kubectl applies: {listing(others)}")
    if others:
        note(f"Left for kubectl, as other kinds of object: {listing(others)}")
    return ours


def read_manifests(files: Sequence[str], planner: Planner | None = None) -> list[Manifest]:
    """If anything is wrong, the `planner` is asked what else is, so that all of it is told at once."""
    ours = _ours_in(files)
    try:
        manifests = for_all(ours, lambda each: _checked(*each, None))
    except BadInput:
        if planner:
            for_all(ours, lambda each: _checked(*each, planner))
        raise
    named = set()
    for manifest in (each for each in manifests if "name" in each.body["metadata"]):
        if (key := (manifest.body["kind"], manifest.namespace(None), manifest.name)) in named:
            raise manifest.refused("metadata.name", f"{manifest.name} comes twice: rename one")
        named.add(key)
    return manifests
