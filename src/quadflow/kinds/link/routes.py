"""The routes behind the tab in which people review links."""

from typing import TYPE_CHECKING, Literal

import msgspec
from fastapi import APIRouter, Response
from pydantic import BaseModel

from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.paging import PAGE, Offset

if TYPE_CHECKING:
    from quadflow.kinds.link.review import Review

router = APIRouter(prefix="/api/links/{name}")


class GivenVerdict(BaseModel):
    link: str | None = None
    source: str
    target: str
    verdict: Literal["accept", "reject"] | None  # None withdraws one.
    seen: Literal["accept", "reject"] | None = None  # The verdict that the pair had when it was shown.


@router.get("")
def reports(visitor: VisitorDep, name: str) -> Response:
    from quadflow.kinds.link.tally import tally

    review = _review(visitor, name)
    return _json([{"report": report, "tally": tally(review, report.link)} for report in review.reports()])


@router.get("/pairs")
def pairs(visitor: VisitorDep, name: str, link: str, band: str, words: str = "", offset: Offset = 0) -> Response:
    return _json(_review(visitor, name).pairs(band, offset, PAGE, link, words))


@router.get("/verdicts")
def verdicts(visitor: VisitorDep, name: str, link: str, words: str = "", offset: Offset = 0) -> Response:
    return _json(_review(visitor, name).judged(offset, PAGE, link, words))


@router.get("/clusters")
def clusters(visitor: VisitorDep, name: str, link: str, offset: Offset = 0) -> Response:
    return _json(_review(visitor, name).clusters(offset, PAGE, link))


@router.get("/explanation")
def explanation(visitor: VisitorDep, name: str, link: str, source: str, target: str) -> Response:
    return _json(_review(visitor, name).explain(source, target, link))


@router.get("/void")
def void(visitor: VisitorDep, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.void.ttl"', "X-Content-Type-Options": "nosniff"}
    return Response(_review(visitor, name).void(), media_type="text/turtle", headers=headers)


@router.post("/verdicts", status_code=204)
def judge(visitor: VisitorDep, name: str, given: GivenVerdict) -> None:
    visitor.require_edit(name)
    assert visitor.user
    review = _review(visitor, name)
    review.revise(given.source, given.target, given.verdict, given.seen, visitor.user.get_name(), given.link)
    review.verdicts.compact()  # Each is a file, and every request reads them all.


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def _review(visitor: Visitor, name: str) -> "Review":
    from quadflow.kinds.link.review import Review

    visitor.require_quotes(name)
    return Review(visitor.workspace.catalog, name)
