"""A nodegroup's JSON, under the keys of all its versions. Keys that quadflow has no use for are ignored."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from quadflow.rdf.terms import iri_fault

NEWEST_VERSION = 20
MOST_NODES = 200


def _iri(text: str) -> str:
    if problem := iri_fault(text):
        raise ValueError(f"{text!r} is not an IRI: {problem}")
    return text


def _marked(name: str) -> str:
    return f"?{name.removeprefix('?')}"


def _keys(*names: str, default: Any = ...) -> Any:
    return Field(default, validation_alias=AliasChoices(*names))


_Iri = Annotated[str, AfterValidator(_iri)]
Variable = Annotated[str, StringConstraints(pattern=r"^\??\w+$"), AfterValidator(_marked)]
_Function = Literal["MIN", "MAX", "SUM", "COUNT", "AVG", "SAMPLE", "GROUP_CONCAT"]
QueryType = Literal["SELECT_DISTINCT", "FILTER_CONSTRAINT", "COUNT", "CONSTRUCT", "ASK", "DELETE"]
_LinkMode = Annotated[int, Field(ge=-2, le=2)]


class _Json(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, value: Any) -> Any:
        """SemTK writes null or "" for what is not set."""
        return (
            {key: member for key, member in value.items() if member not in (None, "")}
            if isinstance(value, dict)
            else value
        )


class _Item(_Json):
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


class LinkItem(_Json):
    predicate: _Iri = _keys("UriConnectBy")
    targets: tuple[Variable, ...] = _keys("SnodeSparqlIDs", default=())
    modes: tuple[_LinkMode, ...] | _LinkMode = _keys("OptionalMinus", "SnodeOptionals", "isOptional", default=0)
    qualifiers: tuple[Literal["", "*", "+", "?", "^"], ...] = _keys("Qualifiers", default=())


class NodeItem(_Item):
    variable: Variable = _keys("SparqlID")
    cls: _Iri = _keys("fullURIName")
    type_returned: bool = _keys("isTypeReturned", default=False)
    constructed: bool = Field(True, validation_alias="isConstructed", exclude=True)
    properties: tuple[PropertyItem, ...] = _keys("propList", default=())
    links: tuple[LinkItem, ...] = _keys("nodeList", default=())


class OrderItem(_Json):
    variable: Variable = _keys("sparqlID", "SparqlID")
    func: Literal["ASC", "DESC", "asc", "desc"] = "ASC"


class GraphItem(_Json):
    version: int = Field(1, le=NEWEST_VERSION)
    nodes: Annotated[tuple[NodeItem, ...], Field(min_length=1, max_length=MOST_NODES)] = _keys("sNodeList")
    limit: int = 0
    offset: int = 0
    order_by: tuple[OrderItem, ...] = _keys("orderBy", default=())
    group_by: tuple[Variable, ...] = _keys("groupBy", default=())
    column_order: tuple[Variable, ...] = _keys("columnOrder", default=())
    unions: dict[str, tuple[str, ...]] = _keys("unionHash", default={})
    # Specs only select and ingest, so what is excluded here stays out of their fingerprints.
    query_type: QueryType = Field("SELECT_DISTINCT", validation_alias="queryType", exclude=True)


class ImportColumn(_Json):
    id: str = _keys("colId")
    name: str = _keys("colName")


class ImportText(_Json):
    id: str = _keys("textId")
    text: str = ""


class ImportTransform(_Json):
    id: str = _keys("transId")
    type: Literal["replaceAll", "toUpperCase", "toLowerCase", "hashCode"] = _keys("transType")
    arg1: str = ""
    arg2: str = ""


class MappingItem(_Json):
    column: str | None = _keys("colId", default=None)
    text: str | None = _keys("textId", default=None)
    transforms: tuple[str, ...] = _keys("transformList", default=())


class MappedValue(_Json):
    """Columns and texts that are joined into one value: a node's URI, its class, or a property's value."""

    mapping: tuple[MappingItem, ...] = ()
    finds: tuple[Variable, ...] = _keys("URILookup", default=())  # The nodes that this value helps to look up.


class MappedProperty(MappedValue):
    predicate: _Iri = _keys("URIRelation")


class MappedNode(MappedValue):
    variable: Variable = _keys("sparqlID")
    mode: Literal["noCreate", "createIfMissing", "errorIfExists"] = _keys("URILookupMode", default="noCreate")
    properties: tuple[MappedProperty, ...] = _keys("props", default=())
    subclass: MappedValue = _keys("type_restriction", default=MappedValue())


class ColumnValidator(_Json):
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


class ImportSpec(_Json):
    base: str = _keys("baseURI", default="")
    columns: tuple[ImportColumn, ...] = ()
    texts: tuple[ImportText, ...] = ()
    transforms: tuple[ImportTransform, ...] = ()
    nodes: tuple[MappedNode, ...] = ()
    validators: tuple[ColumnValidator, ...] = _keys("dataValidator", default=())


class NodegroupDocument(_Json):
    graph: GraphItem = _keys("sNodeGroup")
    import_spec: ImportSpec | None = _keys("importSpec", default=None)
