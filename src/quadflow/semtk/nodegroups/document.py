"""A nodegroup's JSON, under the keys of all its versions. Keys that play no part are ignored."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from quadflow.rdf.terms import iri_fault

NEWEST_VERSION = 20
MOST_NODES = 200


def _iri(text: str) -> str:
    if fault := iri_fault(text):
        raise ValueError(f"{text!r} is not an IRI: {fault}")
    return text


def _marked(name: str) -> str:
    return f"?{name.removeprefix('?')}"


def _keys(*names: str, default: Any = ...) -> Any:
    return Field(default, validation_alias=AliasChoices(*names))


_Iri = Annotated[str, AfterValidator(_iri)]
Variable = Annotated[str, StringConstraints(pattern=r"^\??\w+$"), AfterValidator(_marked)]
_Function = Literal["MIN", "MAX", "SUM", "COUNT", "AVG", "SAMPLE", "GROUP_CONCAT"]
_LinkMode = Annotated[int, Field(ge=-2, le=2)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, value: Any) -> Any:
        """SemTK writes null or "" for what is not set."""
        return {key: own for key, own in value.items() if own not in (None, "")} if isinstance(value, dict) else value


class _Item(_Part):
    returned: bool = _keys("isReturned", default=False)
    binding: Variable | None = None
    binding_returned: bool = _keys("isBindingReturned", default=False)
    functions: tuple[_Function, ...] = ()
    constraint: str = _keys("Constraints", "valueConstraint", default="")
    runtime_constrained: bool = _keys("isRuntimeConstrained", default=False)


class PropertyItem(_Item):
    variable: Variable | None = _keys("SparqlID", default=None)
    predicate: _Iri = _keys("UriRelationship", "domainURI")
    types: tuple[str, ...] | str = _keys("valueTypes", "ValueType", default=())
    mode: Annotated[int, Field(ge=0, le=3)] = _keys("optMinus", "isOptional", default=0)


class LinkItem(_Part):
    predicate: _Iri = _keys("UriConnectBy")
    targets: tuple[Variable, ...] = _keys("SnodeSparqlIDs", default=())
    modes: tuple[_LinkMode, ...] | _LinkMode = _keys("OptionalMinus", "SnodeOptionals", "isOptional", default=0)
    qualifiers: tuple[Literal["", "*", "+", "?", "^"], ...] = _keys("Qualifiers", default=())


class NodeItem(_Item):
    variable: Variable = _keys("SparqlID")
    cls: _Iri = _keys("fullURIName")
    type_returned: bool = _keys("isTypeReturned", default=False)
    properties: tuple[PropertyItem, ...] = _keys("propList", default=())
    links: tuple[LinkItem, ...] = _keys("nodeList", default=())


class Order(_Part):
    variable: Variable = _keys("sparqlID", "SparqlID")
    func: Literal["ASC", "DESC", "asc", "desc"] = "ASC"


class Graph(_Part):
    version: int = Field(1, le=NEWEST_VERSION)
    nodes: Annotated[tuple[NodeItem, ...], Field(min_length=1, max_length=MOST_NODES)] = _keys("sNodeList")
    limit: int = 0
    offset: int = 0
    order_by: tuple[Order, ...] = _keys("orderBy", default=())
    group_by: tuple[Variable, ...] = _keys("groupBy", default=())
    column_order: tuple[Variable, ...] = _keys("columnOrder", default=())
    unions: dict[str, tuple[str, ...]] = _keys("unionHash", default={})


class Column(_Part):
    id: str = _keys("colId")
    name: str = _keys("colName")


class Text(_Part):
    id: str = _keys("textId")
    text: str = ""


class Transform(_Part):
    id: str = _keys("transId")
    type: Literal["replaceAll", "toUpperCase", "toLowerCase", "hashCode"] = _keys("transType")
    arg1: str = ""
    arg2: str = ""


class MappingItem(_Part):
    column: str | None = _keys("colId", default=None)
    text: str | None = _keys("textId", default=None)
    transforms: tuple[str, ...] = _keys("transformList", default=())


class Mapped(_Part):
    mapping: tuple[MappingItem, ...] = ()
    finds: tuple[Variable, ...] = _keys("URILookup", default=())  # The nodes that this value helps to look up.


class MappedProperty(Mapped):
    predicate: _Iri = _keys("URIRelation")


class MappedNode(Mapped):
    variable: Variable = _keys("sparqlID")
    mode: Literal["noCreate", "createIfMissing", "errorIfExists"] = _keys("URILookupMode", default="noCreate")
    properties: tuple[MappedProperty, ...] = _keys("props", default=())
    subclass: Mapped = _keys("type_restriction", default=Mapped())


class Validator(_Part):
    column: str = _keys("colName")
    must_exist: bool = _keys("mustExist", default=False)
    not_empty: bool = _keys("notEmpty", default=False)
    pattern: str | None = _keys("regexMatches", default=None)
    not_pattern: str | None = _keys("regexNoMatch", default=None)
    type: Literal["int", "float", "date", "time", "datetime"] | None = None
    lt: str | None = None
    lte: str | None = None
    gt: str | None = None
    gte: str | None = None
    ne: str | None = None


class ImportSpec(_Part):
    base: str = _keys("baseURI", default="")
    columns: tuple[Column, ...] = ()
    texts: tuple[Text, ...] = ()
    transforms: tuple[Transform, ...] = ()
    nodes: tuple[MappedNode, ...] = ()
    validators: tuple[Validator, ...] = _keys("dataValidator", default=())


class Document(_Part):
    graph: Graph = _keys("sNodeGroup")
    import_spec: ImportSpec | None = _keys("importSpec", default=None)
