"""Resources and terms across datasets: those that are named, or else all that the visitor may read."""

from collections import Counter
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import lengthen
from quadflow.sparql.parser import parse
from quadflow.sparql.tokens import QueryTextError
from quadflow.web.access import VisitorDep
from quadflow.web.paging import PAGE, Offset
from quadflow.web.protocol import MOST_QUERY_BYTES
from quadflow.web.querying import endpoint, readable, runs_aside
from quadflow.web.terms import shown, shown_quads

router = APIRouter(prefix="/api")

Datasets = Annotated[list[str] | None, Query()]
_MOST_TERMS = 1000


class QueryDraft(BaseModel):
    text: Annotated[str, Field(max_length=MOST_QUERY_BYTES)]
    prefixes: dict[str, str]


@router.get("/search")
@runs_aside
def search(
    visitor: VisitorDep,
    text: Annotated[str, Query(min_length=1, max_length=500)],
    dataset: Datasets = None,
    offset: Offset = 0,
) -> dict[str, Any]:
    from quadflow.query.search import by_iri, by_words

    sources, prefixes, text = readable(visitor, dataset), visitor.prefixes(), text.strip()
    wanted = lengthen(text, prefixes)
    is_iri = " " not in text and (wanted != text or "://" in text or text.startswith("urn:"))
    find, wanted = (by_iri, wanted) if is_iri else (by_words, text)
    found = endpoint(visitor.workspace.settings).compute(find, sources, wanted, offset, PAGE)
    rows = []
    for node, value, datasets in found.rows.iter_rows():
        is_news = value is not None and text_of(value) != text_of(found.names.get(node, '""'))
        matched = shown(value if is_news else None, prefixes)
        term = shown(node, prefixes, found.names)
        rows.append({"term": term, "matched": matched and matched["text"], "datasets": datasets})
    return {"rows": rows, "has_more": found.has_more}


@router.get("/resource")
@runs_aside
def resource(
    visitor: VisitorDep,
    node: Annotated[str, Query(pattern="^(<.*>|_:.+)$")],
    position: Literal["s", "o"],
    dataset: Datasets = None,
    offset: Offset = 0,
) -> dict[str, Any]:
    from quadflow.query.resources import statements

    sources, prefixes = readable(visitor, dataset), visitor.prefixes()
    page = endpoint(visitor.workspace.settings).compute(statements, sources, node, position, offset, PAGE)
    spelled = [[row[key] for key in "spo"] for row in page.rows.iter_rows(named=True)]
    rows = [
        row | {"quad": quad} for row, quad in zip(shown_quads(page.rows, prefixes, page.names), spelled, strict=True)
    ]
    return {"node": shown(node, prefixes, page.names), "rows": rows, "has_more": page.has_more}


@router.post("/query-errors")
@runs_aside
def query_errors(draft: QueryDraft) -> list[dict[str, Any]]:
    """What the query editor marks. The query is only read, not asked."""
    try:
        parse(draft.text, draft.prefixes)
    except QueryTextError as error:
        return [{"message": str(error), "line": error.line, "column": error.column}]
    return []


@router.get("/terms")
@runs_aside
def terms(visitor: VisitorDep, dataset: Datasets = None) -> dict[str, Any]:
    """For completion, the most frequent first."""
    from quadflow.query import counts

    server, prefixes = endpoint(visitor.workspace.settings), visitor.prefixes()
    classes, properties = Counter[str](), Counter[str]()
    for source in readable(visitor, dataset):
        counted = counts.ranked(server.compute_once(counts.classes, source)).head(_MOST_TERMS)
        classes.update({term: count for term, count in counted.iter_rows() if term.startswith("<")})
        properties.update(source.predicates)
    return {
        key: [shown(term, prefixes) for term, _ in found.most_common(_MOST_TERMS)]
        for key, found in [("classes", classes), ("properties", properties)]
    }
