"""The spec of `kind: link`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from quadflow.core.models import Model, OneOrMore
from quadflow.linking.readers.learned_rules import LearnedModelSpec
from quadflow.linking.readers.source_specs import Redirect, Reference, SideOrDataset
from quadflow.linking.readers.yaml_rules import RuleSpec
from quadflow.specs.plan import Plan, Step
from quadflow.specs.spec import SpecModel
from quadflow.specs.values import Iri

_STEPS = (
    Step("plan", "quadflow.kinds.link.steps:plan", "Reads both sides and plans the search. Scores a small job itself."),
    Step("score", "quadflow.kinds.link.steps:score", "Scores the candidates of some source entities.", fan_out=True),
    Step("commit", "quadflow.kinds.link.steps:commit", "Applies limits and verdicts, and makes one new version."),
)


def _output_name(name: str) -> str:
    if not re.fullmatch(r"[^./\\][^/\\]*\.(?i:nt|ttl|xml|rdf)", name):
        raise ValueError(f"{name!r} must be a name without a folder that ends in .nt, .ttl, .xml or .rdf.")
    return name


def _local_folder(folder: str) -> str:
    if "://" in folder:
        raise ValueError("this must be a folder. Without it, outputs go to storage, which may be on S3.")
    return folder


class LinkOutputSpec(Model):
    """A file of links that each run writes."""

    file: Annotated[str, AfterValidator(_output_name)]
    """Its name. It ends in .nt or .ttl for N-Triples, or in .xml or .rdf for the Alignment format."""
    band: Literal["accepted", "verify"] = "accepted"
    """Which pairs it holds."""

    @property
    def format(self) -> Literal["ntriples", "alignment"]:
        return "ntriples" if self.file.lower().endswith((".nt", ".ttl")) else "alignment"


def _rule(value: Any) -> Any:
    if not isinstance(value, dict) and value != "auto":
        raise ValueError("this is not a rule. Write `auto`, or a comparison with a `metric`.")
    return None if value == "auto" else value


def _silk_files(silk: str) -> tuple[str, ...]:
    from quadflow.linking.readers.silk_projects import defining_files  # Other specs need no XML parser.

    return defining_files(silk)


class LinkSpec(SpecModel):
    """Finds links between two sets of entities, or within one. The links that are accepted make up its dataset."""

    kind: Literal["link"]
    silk: str | None = None
    """A Silk-LSL file in any dialect, or a Silk Workbench project as a zip archive or a folder."""
    sources: dict[str, Redirect] = Field(default_factory=dict)
    """What to read in place of the Silk file's data sources, by their id or their endpoint's address."""
    source: SideOrDataset | None = None
    """The entities that links start from."""
    target: SideOrDataset | None = None
    """The entities that links lead to. Without it, links are found within the source."""
    predicate: Iri | None = None
    """The predicate of the links. By default owl:sameAs."""
    rule: Annotated[RuleSpec | None, BeforeValidator(_rule, json_schema_input_type=Literal["auto"] | RuleSpec)] = None
    """How a pair is scored, or `auto` to have that learned from the data and from verdicts."""
    model: LearnedModelSpec | None = None
    """Pins what `rule: auto` has learned: copy it from the output `rule.yaml`. Without weights, it pins the fields."""
    threshold: float | None = Field(None, ge=0, le=1)
    """The lowest similarity that links. Without it, each comparison says `within` what distance it holds."""
    accept: float | None = Field(None, ge=0, le=1)
    """Pairs that score less stay out of the dataset until a verdict accepts them. For `rule: auto`, by default 0.5."""
    limit: int | None = Field(None, ge=1)
    """The most links from one source entity; the best are kept."""
    match: Literal["many", "one-to-one"] | None = None
    """With `one-to-one`, the best pairs win and no entity has two links. It is the default for `rule: auto`."""
    reference: Reference | None = None
    """Known links, to measure precision and recall: a file, or `file` with how to read it. They change no link."""
    on_error: Literal["fail", "skip"] | None = None
    """With `skip`, a number, date or place that cannot be read is far from all others, and stops no run."""
    outputs: OneOrMore[LinkOutputSpec] = Field(default_factory=list)
    """Files of links to write after each run."""
    output_folder: Annotated[str, AfterValidator(_local_folder)] | None = None
    """The folder for those files and a Silk file's outputs. By default `outputs/NAME` in storage."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        has_rule = "rule" in self.model_fields_set
        if self.silk and (has_rule or self.given("source", "target", "threshold")):
            raise ValueError("a `silk` file states its own sides, rule and threshold. Redirect a side with `sources`.")
        if not self.silk and not (self.source and has_rule):
            raise ValueError("give `source` and `rule`, or a `silk` file.")
        if self.sources and not self.silk:
            raise ValueError("`sources` redirects the data sources of a `silk` file. Say `source` and `target`.")
        if self.threshold is not None and not self.rule:
            raise ValueError("`rule: auto` chooses its own threshold. To ask for surer links, set `accept`.")
        if self.model and (self.rule or self.silk):
            raise ValueError("`model` pins what `rule: auto` has learned, so it needs that rule.")
        if self.accept is not None and self.accept < (self.threshold or 0):
            raise ValueError("`accept` is below `threshold`, so no pair could fall between them.")
        return self

    def plan(self) -> Plan:
        places = [*filter(None, [self.source, self.target]), *self.sources.values()]
        sides = f"{self.source} to {self.target}" if self.target else f"entities within {self.source}"
        return Plan(
            summary=f"Links by the Silk spec {self.silk}" if self.silk else f"Links {sides}",
            steps=_STEPS,
            reads=tuple(dict.fromkeys(place.dataset for place in places if place.dataset)),
            files=_silk_files(self.silk) if self.silk else (),
            writes_dataset=True,
            sources=(self.silk,) if self.silk else tuple(str(place) for place in places if not place.dataset),
            after_commit="quadflow.kinds.link.outputs:write_outputs",
        )
