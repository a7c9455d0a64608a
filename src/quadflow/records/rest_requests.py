"""How a spec describes the requests to a REST API. Light enough for DAG parsing."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote_plus, urlencode

import msgspec
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from quadflow.core.models import Model, Scalar

Place = Literal["query", "body"]

_FORM = re.compile(r"[^\s=&]+=[^\s&]*(?:&[^\s=&]+=[^\s&]*)*")
# Numbers with a fraction are sent as they were written.
_JSON = msgspec.json.Decoder(float_hook=lambda text: msgspec.Raw(text.encode()))


def form_with(form: str, parameters: dict[str, Any]) -> str:
    """A form or an address's query, with some parameters in place of those of their names. The rest stays as it is."""
    kept = [pair for pair in form.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in parameters]
    return "&".join([*kept, urlencode(parameters)])


def _as_text(body: Any) -> Any:
    if isinstance(body, dict | list):
        raise ValueError(
            "write the body as text, so that its numbers can be told from its strings: put it in single quotes, "
            "or on the lines below `body: |`."
        )
    return body


def _is_json(body: str) -> bool:
    return body.lstrip().startswith(("{", "["))


def _well_formed(body: str) -> str:
    if _is_json(body):
        try:
            _JSON.decode(body)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"the body is not valid JSON: {error}.") from None
    return body


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError(f"{name!r} cannot be the name of a header.")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"the header {name} must be one line of ASCII.")
    return headers


class RequestSpec(Model):
    headers: Annotated[dict[str, Scalar], AfterValidator(_headers)] = Field(default_factory=dict)
    """Headers for a `url`. Those that hold secrets belong in the `connection`."""
    method: Literal["GET", "POST"] | None = None
    """For a `url`. By default it is POST if there is a `body` or `graphql`, and else GET."""
    body: Annotated[str, BeforeValidator(_as_text), AfterValidator(_well_formed)] | None = None
    """The text to send to a `url`: JSON, a form as in `a=1&b=2`, or what a `Content-Type` header says it is."""
    graphql: str | None = None
    """A GraphQL query to send to a `url`. A `body` adds to it, as in `'{"variables": {"owner": "me"}}'`."""
    per_second: float | None = Field(None, gt=0)
    """The most calls to a `url` to start in a second, retries included."""

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        if self.graphql and self.body and not self._is_object:
            raise ValueError("beside `graphql`, the `body` is a JSON object.")
        if self.body and not self.content_type:
            raise ValueError("the `body` is neither JSON nor a form. Give its `Content-Type` under `headers`.")
        return self

    @property
    def verb(self) -> str:
        return self.method or ("POST" if self.body or self.graphql else "GET")

    @property
    def content_type(self) -> str | None:
        if stated := self.header("Content-Type"):
            return stated
        if self.graphql or _is_json(self.body or ""):
            return "application/json"
        return "application/x-www-form-urlencoded" if self._is_form else None

    @property
    def asked(self) -> list[Any]:
        """What decides the answer, for fingerprints. It is empty for a plain GET."""
        stated = [self.method, self.body, self.graphql, sorted(self.headers.items())]
        return stated if any(stated) else []

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers.items() if key.lower() == name.lower()), None)

    def is_in_body(self, place: Place | None) -> bool:
        """Whether a parameter goes into the body, if that is its stated place or it has none."""
        return place == "body" or (place is None and bool(self.graphql or self.body))

    def check_place(self, place: Place | None, key: str) -> None:
        if self.is_in_body(place) and not (self.graphql or self._is_object or self._is_form):
            raise ValueError(
                f"the parameter of `{key}` can go into the `body` only if that is a JSON object or a form. "
                "Give such a body, or set `in: query`."
            )

    def payload(self, parameters: dict[str, Any]) -> bytes | None:
        """The body with some parameters. In JSON each name is a path, which for `graphql` starts at the variables."""
        if not (self.graphql or parameters):
            return self.body.encode() if self.body else None
        if self._is_form:
            return form_with((self.body or "").strip(), parameters).encode()
        document = _JSON.decode(self.body or "{}")
        if self.graphql:
            document["query"] = self.graphql
        for path, value in parameters.items():
            *keys, last = (f"variables.{path.removeprefix('variables.')}" if self.graphql else path).split(".")
            holder = document
            for key in keys:
                if not isinstance(holder.get(key), dict):
                    holder[key] = {}
                holder = holder[key]
            holder[last] = value
        return msgspec.json.encode(document)

    @property
    def _is_object(self) -> bool:
        return (self.body or "").lstrip().startswith("{")

    @property
    def _is_form(self) -> bool:
        return not _is_json(self.body or "") and bool(_FORM.fullmatch((self.body or "").strip()))
