"""The model of `rule: auto` in YAML: reading a pinned one, and writing one out."""

from collections.abc import Sequence
from typing import Annotated, Any

import yaml
from pydantic import Field

from quadflow.core.messages import suggest
from quadflow.core.models import Model, OneOrMore, Scalar
from quadflow.linking.feature_names import RECORD_FEATURES, field_features
from quadflow.linking.model import SIDE_NAMES, SIDES, ComparedField, FieldKind, Hop, LearnedRule, ValuePath, Weights
from quadflow.linking.readers.paths import spell_path
from quadflow.linking.readers.yaml_rules import YamlRuleReader
from quadflow.specs.document import Location

Number = Annotated[float, Field(ge=-1e6, le=1e6)]
Paths = Annotated[OneOrMore[Scalar], Field(min_length=1)]


class FieldSpec(Model):
    """Paths that say the same of a source and of a target."""

    source: Paths
    """A path or column of the source. The values of several are joined."""
    target: Paths
    """The same for the target."""
    kind: FieldKind = "text"
    """What the values are."""
    importance: float = Field(1, gt=0, le=1e6)
    """The field's share in the feature `fields` of the whole record."""
    weights: dict[str, Number] = Field(default_factory=dict)
    """The log odds that each feature adds if it is 1."""


class LearnedModelSpec(Model):
    """A model that `rule: auto` has learned, as its `rule.yaml` states it."""

    fields: Annotated[list[FieldSpec], Field(min_length=1)]
    """What is compared, the most important first."""
    source_only: OneOrMore[Scalar] = Field(default_factory=list)
    """Paths of the source that count only as part of the whole record."""
    target_only: OneOrMore[Scalar] = Field(default_factory=list)
    """The same for the target."""
    record: dict[str, Number] = Field(default_factory=dict)
    """The weights of the features of the whole record."""
    by_sound: bool = False
    """Takes letters that sound alike as one, for names in several scripts."""
    lead: float = Field(0, ge=0, le=1e6)
    """The lead over the best rival beyond which more counts little. At 0, rivals do not count."""
    stranger: Number = 0
    """The weighted features of an unrelated pair, which stands in where there is no rival."""
    bias: Number = 0
    """What is added to every pair's log odds."""


def read_model(spec: LearnedModelSpec, reader: YamlRuleReader) -> LearnedRule:
    """Problems are added to the reader's."""

    def paths(texts: Sequence[str], side: int, *place: str | int) -> tuple[ValuePath, ...]:
        return tuple(reader.path(text, side, ("model", *place)) for text in texts)

    def weights(given: Weights, known: Sequence[str], place: Location) -> Weights:
        for name in sorted(given.keys() - known):
            reader.problems.append((("model", *place, name), f"there is no such feature here.{suggest(name, known)}"))
        return given

    fields = []
    for number, field in enumerate(spec.fields):
        source, target = (paths(getattr(field, SIDE_NAMES[s]), s, "fields", number, SIDE_NAMES[s]) for s in SIDES)
        checked = weights(field.weights, field_features(field.kind, spec.by_sound), ("fields", number, "weights"))
        fields.append(ComparedField((source, target), field.kind, field.importance, checked))
    others = paths(spec.source_only, 0, "source_only"), paths(spec.target_only, 1, "target_only")
    record = weights(spec.record, RECORD_FEATURES, ("record",))
    return LearnedRule(tuple(fields), others, spec.by_sound, record, spec.lead, spec.stranger, spec.bias)


def spell_model(rule: LearnedRule, are_tables: Sequence[bool], prefixes: dict[str, str]) -> str:
    """The keys of a spec that pin this rule."""

    def spelled(paths: Sequence[ValuePath], side: int) -> str | list[str]:
        columns = [step.predicate for path in paths for step in path.steps if isinstance(step, Hop)]
        texts = columns if are_tables[side] else [spell_path(path, prefixes) for path in paths]
        return texts[0] if len(texts) == 1 else texts

    fields = [
        {name: spelled(field.paths[side], side) for side, name in enumerate(SIDE_NAMES)}
        | {"kind": field.kind, "importance": field.importance, "weights": field.weights}
        for field in rule.fields
    ]
    keys: dict[str, Any] = {"fields": fields}
    keys |= {f"{name}_only": spelled(rule.others[side], side) for side, name in enumerate(SIDE_NAMES)}
    keys |= {key: getattr(rule, key) for key in ("record", "by_sound", "lead", "stranger", "bias")}
    pinned = {"rule": "auto", "model": {key: value for key, value in keys.items() if value}}
    return yaml.safe_dump(pinned, sort_keys=False, default_flow_style=None, allow_unicode=True, width=200)
