"""Writing a spec's present result into a test, as the triples that it expects."""

import re
from contextlib import suppress

import polars as pl

from quadflow.core.files import replacing
from quadflow.core.text import suffix_of
from quadflow.errors import SpecError
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.specs.document import parse_yaml
from quadflow.testing.expectations import Examiner
from quadflow.testing.files import CaseFile, Content
from quadflow.testing.graphs import as_turtle, canonical, has_graphs

_PLACE = ("expect", "triples")


def record(examiner: Examiner, stated: Content | None) -> bool:
    """Returns whether anything was written. A test that passes keeps its layout."""
    test, root = examiner.test, examiner.root
    is_new = stated is None or bool(stated.file and not (root / stated.file).exists())
    expected = examiner.graph("triples", stated) if stated and not is_new else pl.DataFrame(schema=QUAD_SCHEMA)
    quads = canonical(examiner.comparable_with(expected))
    if not is_new and quads == canonical(expected):
        return False
    if stated and stated.file:
        ending = suffix_of(stated.file)
        if ending not in ("ttl", "trig", "nt", "nq") or stated.file.lower().endswith(".gz"):
            raise test.error(_PLACE, "--update writes only .ttl, .trig, .nt and .nq files.")
        if ending in ("nq", "trig") and is_new and has_graphs(examiner.result):
            quads = canonical(examiner.result)
        if ending in ("nt", "nq"):
            text = "".join(sorted(f"{' '.join(filter(None, [*triple, graph]))} .\n" for graph, *triple in quads))
        else:
            text = as_turtle(quads, examiner.prefixes, declares=True) + "\n"
        file = stated.file
    else:
        file, text = test.document.file, _with_triples(test, as_turtle(quads, examiner.prefixes))
    with replacing((root / file).resolve()) as draft:
        draft.write(text.encode())
    return True


def _with_triples(test: CaseFile, turtle: str) -> str:
    """The test's text with other triples, and every other line as it is."""
    lines, places = re.split(r"\r?\n", test.text.rstrip()), test.document.lines
    # YAML takes these for line ends, or refuses them. They occur only in terms, where Turtle has escapes.
    turtle = re.sub("[\x80-\x9f\u2028\u2029\ufeff]", lambda match: f"\\u{ord(match[0]):04X}", turtle)
    if _PLACE in places:
        start = places[_PLACE] - 1
        indent = " " * (len(lines[start]) - len(lines[start].lstrip()))
        end = start + 1
        for number in range(end, len(lines)):
            if lines[number].strip() and not lines[number].startswith(f"{indent} "):
                break
            end = number + 1 if lines[number].strip() else end
    else:
        lines += [] if ("expect",) in places else ["expect:"]
        start = end = places.get(("expect",), len(lines))
        indent = "  "
    lines[start:end] = [f"{indent}triples: |", *(line and f"{indent}  {line}" for line in turtle.split("\n") if turtle)]
    edited = ("\r\n" if "\r\n" in test.text else "\n").join([*lines, ""])
    old = test.document.value
    meant = old | {"expect": (old.get("expect") or {}) | {"triples": turtle and f"{turtle}\n"}}
    with suppress(SpecError):
        # A last block of text gains a line end if the file had none.
        if _trimmed(parse_yaml(edited, test.document.file).value) == _trimmed(meant):
            return edited
    raise test.error(_PLACE, "--update cannot rewrite this layout. Put `triples: |` on a line of its own.")


def _trimmed(value: object) -> object:
    if isinstance(value, dict):
        return {key: _trimmed(item) for key, item in value.items()}
    return value.rstrip() if isinstance(value, str) else value
