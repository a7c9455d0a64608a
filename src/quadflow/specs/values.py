"""Kinds of value that mean the same in every kind of spec."""

import re
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from quadflow.core.messages import suggest
from quadflow.core.settings import ONTOLOGIES
from quadflow.rdf.terms import SCHEME, iri_fault
from quadflow.rdf.vocabulary import XSD, expand_prefix
from quadflow.rdf.xsd import NAMES as XSD_NAMES

# Schemes written without `//`. Any other word before a colon is taken for a prefix, so that a typo is caught.
_BARE_SCHEMES = {"urn", "mailto", "tel", "tag", "did", "info"}
_PRESETS = ["manual", "@once", "@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly"]


def expand(text: str, prefixes: dict[str, str]) -> str:
    """Spell out a leading prefix, or drop the angle brackets around a full IRI."""
    if text.startswith("<") and text.endswith(">"):
        return text[1:-1]
    if iri := expand_prefix(text, prefixes):
        return iri
    prefix, colon, rest = text.partition(":")
    if rest.startswith("//") or prefix in _BARE_SCHEMES:
        return text
    if colon and SCHEME.fullmatch(f"{prefix}:"):
        raise ValueError(f"the prefix {prefix!r} of {text!r} is not under `prefixes`.{suggest(prefix, prefixes)}")
    raise ValueError(f"{text!r} is not an IRI. Write it in full, or with a prefix as in ex:name.")


def _absolute(text: str) -> str:
    if fault := iri_fault(text):
        raise ValueError(f"{text!r} is not a valid IRI: {fault}.")
    return text


def _iri(text: str, info: ValidationInfo) -> str:
    assert info.context
    return _absolute(expand(text, info.context.prefixes))


def _datatype(iri: str) -> str:
    name = iri.removeprefix(XSD)
    if iri.startswith(XSD) and name not in XSD_NAMES:
        raise ValueError(f"xsd:{name} is not a datatype.{suggest(name, sorted(XSD_NAMES))}")
    return iri


def _dataset_name(name: str, info: ValidationInfo) -> str:
    assert info.context
    if name != ONTOLOGIES and name not in info.context.spec_names:
        raise ValueError(f"no spec builds a dataset {name!r}.{suggest(name, [*info.context.spec_names, ONTOLOGIES])}")
    return name


def _schedule(text: str) -> str:
    if text in _PRESETS:
        return text
    from croniter import croniter  # Few specs need it, and every command would pay for the import.

    if len(text.split()) != 5 or not croniter.is_valid(text):
        raise ValueError(f"{text!r} is neither a cron line of five fields nor a preset.{suggest(text, _PRESETS)}")
    return text


def _no_login(address: str) -> str:
    if re.match(r"[A-Za-z0-9+]+://[^/]*@", address):
        raise ValueError("an address must not hold a login. Put it in a connection, and name that with `connection`.")
    return address


def _prefix(name: str) -> str:
    if not re.fullmatch(r"(?:[^\W\d_][\w-]*)?", name):
        raise ValueError(f"{name!r} cannot be a prefix. Use letters, digits and hyphens, without the colon.")
    return name


Iri = Annotated[str, AfterValidator(_iri)]
FullIri = Annotated[str, AfterValidator(_absolute)]
Datatype = Annotated[Iri, AfterValidator(_datatype)]
DatasetName = Annotated[str, AfterValidator(_dataset_name)]
Schedule = Annotated[str, AfterValidator(_schedule)]
Address = Annotated[str, AfterValidator(_no_login)]
Prefixes = dict[Annotated[str, AfterValidator(_prefix)], FullIri]
