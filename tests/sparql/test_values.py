"""What expressions give where the W3C's tests and Oxigraph say nothing, or Oxigraph is wrong."""

import pytest

from quadflow.errors import QuadflowError
from support.sparql import ask, value

WKT = "^^geo:wktLiteral"
BOX = f'"POLYGON((8 53,10 53,10 55,8 55,8 53))"{WKT}'


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("100 / 3 * 1.19", "39.66666666666666666627"),
        ("0 / 2.5", '"0"^^xsd:decimal'),
        ("0.1234567891 * 0.1234567891", "0.01524157877488187881"),
        ("ROUND(10 / 3 * 1.8)", '"6"^^xsd:decimal'),
        ("1 / 3000000000000000000000", "0.000000000000000000000333333333333333333"),
        ("1 / 0", None),
        ("-1 / 0e0", '"-INF"^^xsd:double'),
        ("ROUND(-2.5)", '"-2"^^xsd:decimal'),
        ("89014103211118510720 + 1", "89014103211118510721"),
        (f"{10**40} * {10**40} > {10**80 - 1}", "true"),
        ("0.10000000000000000000001 > 0.1", "true"),
        ("STR(00501)", '"00501"'),
        ('DATATYPE("1"^^xsd:int)', "xsd:int"),
        ("xsd:int(7.9)", '"7"^^xsd:int'),
        ("xsd:byte(300)", None),
        ("xsd:string(1.50)", '"1.5"'),
        ("1e21 + 0", "1E21"),
        ('"2020-03-01"^^xsd:date - "2020-02-01"^^xsd:date', '"P29D"^^xsd:dayTimeDuration'),
        ('"2020-01-31"^^xsd:date + "P1M"^^xsd:duration', '"2020-02-29"^^xsd:date'),
        ('"0001-01-01T00:00:00Z"^^xsd:dateTime - "PT0.5S"^^xsd:duration', '"0000-12-31T23:59:59.5Z"^^xsd:dateTime'),
        ('"23:00:00"^^xsd:time + "PT2H"^^xsd:dayTimeDuration', '"01:00:00"^^xsd:time'),
        ('"P1Y"^^xsd:yearMonthDuration - "P13M"^^xsd:yearMonthDuration', '"-P1M"^^xsd:yearMonthDuration'),
        ('"P1D"^^xsd:duration = "PT24H"^^xsd:dayTimeDuration', "true"),
        ('"P1M"^^xsd:duration < "P32D"^^xsd:duration', "true"),
        ('"P1M"^^xsd:duration < "P30D"^^xsd:duration', None),
        ('"1999"^^xsd:gYear < "2001"^^xsd:gYear', "true"),
        ('"2020-01-01T01:00:00"^^xsd:dateTime > "2020-01-01T00:00:00Z"^^xsd:dateTime', "true"),
        ('YEAR("-0044-03-15"^^xsd:date)', "-44"),
        ('DAY("2020-12-31T24:00:00"^^xsd:dateTime)', "1"),
        ('HOURS("2020-01-01"^^xsd:date)', None),
        ('xsd:gYearMonth("2020-05-06T07:00:00-03:30"^^xsd:dateTime)', '"2020-05-03:30"^^xsd:gYearMonth'),
        (
            'ADJUST("2020-01-01T00:00:00Z"^^xsd:dateTime, "-PT1H"^^xsd:duration)',
            '"2019-12-31T23:00:00-01:00"^^xsd:dateTime',
        ),
        ('SUBSTR("abcde", 0, 3)', '"ab"'),
        ('SUBSTR("abcde", 2, -1)', '""'),
        (r'STRLEN("a\"\n\\😀")', "5"),
        (r'CONCAT("a\"", "\t\u001B")', r'"a\"\t\u001B"'),
        ('STRAFTER("a.b.c"@en, ".")', '"b.c"@en'),
        (r'REGEX("abab", "^(ab)\\1$")', "true"),
        ('REGEX("e", "[a-z-[aeiou]]")', "false"),
        ('REGEX("a #", "a[ ] #", "x")', "true"),
        ('REGEX("a", "(")', None),
        (r'REPLACE("a", "a", "\\$1$0x")', '"$1ax"'),
        (r'REPLACE("aab", "(a)\\1", "$1$2")', '"ab"'),
        ('REPLACE("a.b", ".", "$", "q")', '"a$b"'),
        ('IRI("no scheme")', None),
        ('STRLANG("a", "EN-gb")', '"a"@en-gb'),
        ('STRDT("a", xsd:string)', '"a"'),
        ("2.0 IN (5, 4, 3, 2, 1, 0)", "true"),
        ("9007199254740993 IN (1, 2, 3, 9007199254740992, 9007199254740993)", "true"),
        ("9007199254740993 IN (1, 2, 3, 4, 9007199254740992)", "false"),
        ('7 IN (1, 2, 3, 4, "x"^^xsd:integer)', None),
        (f'geof:sfWithin("<http://www.opengis.net/def/crs/EPSG/0/4326> POINT(54 9)"{WKT}, {BOX})', "true"),
        (f'geof:sfDisjoint("POINT(54 9)"{WKT}, {BOX})', "true"),
        (f"""geof:sfContains({BOX}, '{{"type": "Point", "coordinates": [9, 54]}}'^^geo:geoJSONLiteral)""", "true"),
        (f'geof:sfWithin("POINT(9"{WKT}, {BOX})', None),
        (f'geof:distance("POINT(nan nan)"{WKT}, {BOX}, uom:metre)', None),
        (f'geof:sfTouches("LINESTRING(9 54, inf 54)"{WKT}, {BOX})', None),
    ],
)
def test_value(expression, expected):
    assert value(expression) == expected


def test_a_direction_is_no_part_of_the_language():
    query = "SELECT ?s { ?s :name ?o FILTER(LANG(?o) = 'ar-eg' && DATATYPE(?o) = rdf:dirLangString) }"
    assert ask(query, ':a :name "x"@ar-EG--rtl . :b :name "x"@ar-EG . :c :name "x"@ar--rtl .') == [(":a",)]


@pytest.mark.parametrize(
    ("geometry", "metres"),
    [
        ("POINT(9 54)", 1111.95),
        ("<http://www.opengis.net/def/crs/EPSG/0/4326> POINT(54 9)", 1111.95),
        ("LINESTRING(8.993 54, 9.01 54)", 1111.95),
        ("LINESTRING(9 54, 9 54)", 1111.95),
        ("MULTIPOLYGON(((8 53,10 53,10 54,8 54,8 53)))", 1111.95),
        ("POLYGON((8 53,10 53,10 55,8 55,8 53))", 0),
    ],
)
def test_distance(geometry, metres):
    found = value(f'geof:distance("{geometry}"{WKT}, "POINT(9 54.01)"{WKT}, uom:metre)')
    assert float(found.split('"')[1]) == pytest.approx(metres, abs=0.5)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (f'geof:sfWithin("<http://www.opengis.net/def/crs/EPSG/0/3857> POINT(1 2)"{WKT}, {BOX})', "3857"),
        (f"geof:distance({BOX}, {BOX}, uom:furlong)", "furlong"),
        (f'geof:distance("POINT(500000 6000000)"{WKT}, {BOX}, uom:metre)', "500000 6000000 is no longitude"),
        (f'geof:sfWithin("CIRCULARSTRING(0 0, 1 1, 2 0)"{WKT}, {BOX})', "curve"),
        (f"{10**3000} * {10**3000}", "4,000 digits"),
    ],
    ids=range(5),
)
def test_what_cannot_be_computed_stops_the_query(expression, message):
    with pytest.raises(QuadflowError, match=message):
        value(expression)


def test_a_term_is_its_spelling():
    data = ':a :v "01"^^xsd:int, 1, 1.0, 1.00 .'
    assert ask("SELECT ?v { :a :v ?v FILTER(?v = 1) }", data) == [('"01"^^xsd:int',), ("1",), ("1.0",), ("1.00",)]
    assert ask("SELECT ?v { :a :v ?v BIND(?v + 0 AS ?w) :a :v ?w }", data) == [('"01"^^xsd:int',), ("1",)]
    assert ask("SELECT (COUNT(*) AS ?n) { ?a :v ?x . ?b :v ?y FILTER(?x = ?y) }", data) == [("16",)]


@pytest.mark.parametrize(
    ("aggregate", "values", "expected"),
    [
        ("MAX(?v)", "9 89014103211118510720", "89014103211118510720"),
        ("MAX(?v)", f"{10**50 + 1} {10**50} 1e3", str(10**50 + 1)),
        ("MIN(?v)", '"007"^^xsd:int 8', '"007"^^xsd:int'),
        ("SUM(?v)", f"1 0.5 {10**50}", f"{10**50 + 1}.5"),
        ("SUM(?v)", f"{9 * 10**36}.5 {9 * 10**36}.1", f"{18 * 10**36}.6"),
        ("SUM(?v)", "0.1 0.2", "0.3"),
        ("SUM(?v)", '1 "2"', None),
        ("SUM(?v)", "1 UNDEF", None),
        ("SUM(?v)", '"PT1H"^^xsd:duration "PT30M"^^xsd:duration', '"PT1H30M"^^xsd:duration'),
        ("AVG(?v)", "1 2", "1.5"),
        ("AVG(?v)", "", "0"),
        ("SAMPLE(?v)", "UNDEF 3", "3"),
        ("GROUP_CONCAT(?v)", '"oak" 1912 :a', '"oak 1912 http://example.org/a"'),
    ],
)
def test_aggregate(aggregate, values, expected):
    assert ask(f"SELECT ({aggregate} AS ?result) {{ VALUES ?v {{ {values} }} }}") == [(expected,)]


def test_equal_values_tie_in_an_order():
    rows = ask('SELECT ?n { VALUES (?v ?n) { (1.0 4) (1 3) ("a" 6) (:z 2) (UNDEF 1) (01 5) } } ORDER BY ?v ?n')
    assert [n for (n,) in rows] == list("123456")
