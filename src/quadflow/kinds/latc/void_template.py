"""The original runtime's VoID templates, in which `**name**` stands for a fact about a linkset."""

import re
from collections.abc import Mapping
from urllib.parse import quote

import pyoxigraph
from pyoxigraph import Literal, RdfFormat

from quadflow.rdf.void import Linkset

_PLACEHOLDER = re.compile(r"\*\*(\w+)\*\*")
_TOKEN = re.compile(r'<[^<>\s]*>|"(?:[^"\\]|\\.)*"|\*\*\w+\*\*')


def linkset_facts(linkset: Linkset) -> dict[str, str | None]:
    return {
        "source": linkset.source.fragment,
        "target": linkset.target.fragment,
        "linksetname": linkset.fragment,
        "sparqlsource": linkset.source.endpoint,
        "sparqltarget": linkset.target.endpoint,
        "linktype": linkset.predicate,  # In full, it is right whatever the template's own prefixes say.
        "newprefix": "",
        "triples": str(linkset.triples),
    }


def fill(template: str, facts: Mapping[str, str | None]) -> str:
    """A line with a placeholder that has no value is dropped. A value is escaped for the place that it stands in."""

    def filled(token: re.Match[str]) -> str:
        spell = {"<": _in_iri, '"': lambda _, value: str(Literal(value))[1:-1], "*": _bare}[token[0][0]]
        return _PLACEHOLDER.sub(lambda name: spell(name[1], facts[name[1]] or ""), token[0])

    lines = template.splitlines(keepends=True)
    kept = (line for line in lines if all(facts.get(name) is not None for name in _PLACEHOLDER.findall(line)))
    return "".join(_TOKEN.sub(filled, line) for line in kept)


def turtle_error(text: str, base: str) -> str | None:
    try:
        list(pyoxigraph.parse(text, RdfFormat.TURTLE, base_iri=base))
    except SyntaxError as error:
        return str(error)
    return None


def _in_iri(name: str, value: str) -> str:
    if name == "specauthor" and not re.match(r"https?://|mailto:", value):
        return ("mailto:" if re.fullmatch(r"[\w.+-]+@[\w.-]+", value) else "") + quote(value, safe="@")
    return quote(value, safe="%/:?#@!$&'()*+,;=~")


def _bare(name: str, value: str) -> str:
    return f"<{value}>" if name == "linktype" else re.sub(r"[^\w-]", "_", value)
