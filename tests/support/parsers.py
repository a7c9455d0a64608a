"""The parsers written here, each with the errors that it may raise and texts to start from.

For a long search, install atheris and run `PYTHONPATH=tests python -m support.parsers NAME -max_total_time=60`.
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from inspect import isfunction
from pathlib import Path

from quadflow.core.java_regex import JavaPattern
from quadflow.core.patterns import fits
from quadflow.core.redaction import redacted
from quadflow.core.text import InputFile
from quadflow.errors import DataError, SpecError, UsageError
from quadflow.federation.planner.analysis import analyse
from quadflow.linking.model import LinkSide
from quadflow.linking.readers import paths, restrictions
from quadflow.mapping.templates import parse_template
from quadflow.rdf.literals import moments, numbers
from quadflow.rdf.sadl.reading import SadlReader
from quadflow.records.jsonpath import json_path
from quadflow.records.paths import field_path
from quadflow.sparql.parser import parse
from quadflow.specs.document import parse_yaml

PREFIXES = {"ex": "http://example.org/"}
SADL = """uri "http://example.org/z" alias z version "1" (note "n").
import "http://research.ge.com/semtk/fdcCacheSpec". // A comment
A (alias "a") is a class, described by n with a single value of type int, described by b with values of type B.
B is a type of A, must be one of {x, ^y}. /* Another */
i is a A with n -1.5, has b (a B with n true, with b (an A has n 'it\\'s')). i has z:n 2."""
JAVA = [r"(?i)(?<n>\p{Alpha}+)\s*[a-z&&[^b]]{2,3}+\Q.*\E\x{41}\k<n>\Z" + "\n$1${n}\\$", "(a|b)*?(?=c)\\d\\1\n$0"]


@dataclass
class Parser:
    parse: Callable[[str], object]
    refusals: tuple[type[Exception], ...]
    seeds: list[str]

    def take(self, text):
        """Whether it accepts the text. Anything but its own refusal is raised."""
        try:
            self.parse(text)
        except self.refusals as error:
            # A library's ValueError, such as for a number with too many digits, is not the parser's own.
            if isinstance(error, ValueError) and (type(error) is not ValueError or "Exceeds the limit" in str(error)):
                raise
            return False
        return True


def _sadl(text):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.sadl")).write_text(text, encoding="utf-8")
        SadlReader(Path(folder)).read(InputFile(path.name, path))


def _silk_path(text):
    for of_table in (True, False):
        paths.spell_path(paths.parse_path(paths.split_variable(text)[1], PREFIXES, of_table=of_table), PREFIXES)


def _restriction(text):
    restrictions.check_restriction(LinkSide("left", None, "a", text), PREFIXES)


def _java_pattern(text):
    pattern, _, replacement = text.partition("\n")
    compiled = JavaPattern(pattern)
    compiled.replace("abc 12", compiled.replacement(replacement))


def _planned_query(text):
    analyse(parse(text, PREFIXES))


def _spelling(text):
    for number in numbers.readings(text).values():
        numbers.as_integer(number)
    for read in (moments.readings, moments.parse_moment, moments.from_serial, moments.time_of_day):
        read(text)


PARSERS = {
    "sadl": Parser(_sadl, (DataError,), [SADL]),
    "silk_path": Parser(
        _silk_path,
        (ValueError,),
        ["?a/ex:p[@lang != 'en']\\<http://e.org/q>[ex:n >= 1.5e3]", 'ex:p[ex:q = "x"]/ex:r@de'],
    ),
    "restriction": Parser(
        _restriction,
        (ValueError,),
        ["?a a ex:C .", "{ ?a ex:p 'x' } UNION { ?a <urn:q> ?b FILTER(?b > 1) } # c"],
    ),
    "java_pattern": Parser(_java_pattern, (ValueError, DataError), JAVA),
    "template": Parser(lambda text: parse_template(text, field_path), (ValueError,), [r"ex:a/{b.c[0]}\{\\{$row}{d\}}"]),
    "field_path": Parser(
        lambda text: (field_path(text).column, field_path(text).counted), (), ['a.b[].c[-1]["d\\u00e9"].$index']
    ),
    "json_path": Parser(json_path, (ValueError,), ["$.a[*].b[0]['c\\'d'].*[\"e\"]"]),
    "yaml": Parser(
        lambda text: parse_yaml(text, "a.yaml"),
        (SpecError,),
        [
            '%YAML 1.1\n---\na: &x {b: [1, ~, "c\\u00e9"], ? d : !!str e}\n'
            "f:\n  <<: [*x]\n  g: |\n    h\n  i:\n  - *x # j\n"
        ],
    ),
    "file_pattern": Parser(
        lambda text: fits("data/a1/b.csv", text), (UsageError,), ["./data/**/[!x-z]?/*.CSV", "d[]a]ta/*"]
    ),
    "redaction": Parser(redacted, (), ['a://u:p@h?token=x&b <Param value="x" name="password"/> api_key: y']),
    "spelling": Parser(
        _spelling, (), ["-1.234,5e3", "31/12/2020 11:59:59.5 PM +01:00", "3 March 2020", "44000.5", "12:30"]
    ),
    "planned_query": Parser(
        _planned_query,
        (UsageError,),
        [
            "BASE <http://b/> PREFIX p: <x#> SELECT (COUNT(*) AS ?n) { ?a p:b/^ex:c*|!(a) [ ex:d (1 'x'@en) ] ; a ?t . "
            "OPTIONAL { ?a ex:e ?f FILTER(?f<3 && NOT EXISTS { ?f ?p -1.5 }) } "
            "{ BIND(1 AS ?x) } UNION { VALUES ?y { 1 } } "
            "GRAPH ?g { SELECT ?a { ?a ?b ?c } LIMIT 1 } MINUS { ?a a ex:C } } GROUP BY ?a HAVING (?a) ORDER BY ?a",
            "CONSTRUCT WHERE { ?a ex:b ?c }",
            "DESCRIBE ex:a",
        ],
    ),
}

if __name__ == "__main__":
    import atheris

    parser = PARSERS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(parser.seeds):
            Path(corpus, str(number)).write_text(seed, encoding="utf-8")
        for module in [module for name, module in sys.modules.items() if name.startswith("quadflow.")]:
            owners = [module, *(value for value in vars(module).values() if isinstance(value, type))]
            for function in [value for owner in owners for value in vars(owner).values() if isfunction(value)]:
                if function.__module__ == module.__name__:
                    atheris.instrument_func(function)
        atheris.Setup(
            [sys.argv[0], corpus, "-timeout=10", *sys.argv[2:]], lambda data: parser.take(data.decode(errors="replace"))
        )
        atheris.Fuzz()
