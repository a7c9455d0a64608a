"""Reading N-Triples line by line gives what the parser gives."""

import random

import pytest

from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.rdf import files, ntriples, parser
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.vocabulary import XSD

IRIS = ["http://a.b/c", "https://a/b.c?d=e&f#g/h", "urn:x:1", "http://a/%C3%a9", "http://a/é", "http://a/b/../c", "a:b"]
ODD_IRIS = ["http://a/[1]", "http://a/%zz", "http://a/b#c#d", "http://a:b/", "http://a/b c", "relative", r"a:\u0041"]
TEXTS = ["", "a b .", r"\"\\\n\r", r"\t\u00e9", "\t", "é\x7f", "\u2028\x85\ufffe", "<a> #b", "\x00"]
ENDS = ["", "", "@en", "@EN", "@de-AT", f"^^<{XSD}string>", f"^^<{XSD}integer>", "^^<urn:x:type>"]
ODD_LINES = ["", "# a comment", "<a:b> <a:b> <a:b> . <a:b> <a:b> <a:c> .", "<a:b> <a:b>", "@prefix a: <a:> .", "#\r<a>"]


def line(rng):
    if rng.random() < 0.03:
        return rng.choice(ODD_LINES)

    def iri():
        return f"<{rng.choice(ODD_IRIS if rng.random() < 0.01 else IRIS[: rng.choice([3, 7])])}>"

    blank = f"_:{rng.choice(['a', 'b', '01'])}"
    value = rng.choice([iri(), blank, *[f'"{rng.choice(TEXTS)}"{rng.choice(ENDS)}'] * 3])
    return rng.choice([" ", " ", " ", "\t"]).join([rng.choice([iri(), iri(), blank]), iri(), value, "."])


def outcome(read, text, syntax):
    source = RdfFile(InputFile.in_memory("a.nt", text.encode()), syntax, base="http://base/")
    try:
        return [row for frame in read(source, "a") for row in frame.rows()]
    except DataError as error:
        return str(error)


@pytest.mark.parametrize("syntax", [None, "ttl"])
def test_any_file_gives_the_parsers_statements_or_its_error(monkeypatch, syntax):
    monkeypatch.setattr(parser, "LARGE_BYTES", 0)
    monkeypatch.setattr(ntriples, "BLOCK_BYTES", 400)
    rng, read_whole = random.Random(1), 0
    for _ in range(60):
        text = rng.choice(["\n", "\r\n"]).join(line(rng) for _ in range(12))
        expected = outcome(files._parsed_frames, text, syntax)
        assert outcome(files.quad_frames, text, syntax) == expected
        read_whole += isinstance(expected, list)
    assert 20 < read_whole < 60
