"""Random graphs, and random queries on them."""

import random
import re

from support.sparql import NAMES

NODES = [":a", ":b", ":c", ":d", ":g"]
PREDICATES = [":p", ":q", ":r"]
NUMBERS = ["0", "1", "2", "-3", "2.5", "0.5", '"2"^^xsd:double']
LITERALS = [*NUMBERS, '"ab"', '"b"', '""', '"Ab c"', "true", '"2020-01-02T03:04:05Z"^^xsd:dateTime', '"x"^^:type']
VARIABLES = ["?a", "?b", "?c", "?d"]


class Generator(random.Random):
    def pick(self, *options):
        """One of the options, in which each $name is replaced by what the method of that name makes."""
        template = self.choice(options)
        self.depth += 1
        text = re.sub(r"\$(\w+)", lambda match: getattr(self, match[1])(), template)
        self.depth -= 1
        return text

    def data(self):
        statements = [f"{node} :r {self.choice(NODES)} ." for node in NODES]
        for _ in range(self.randint(5, 25)):
            thing = self.choice(self.choice([NODES, NODES, LITERALS, NUMBERS, ['"ab"@en', '"b"@en']]))
            triple = f"{self.choice(NODES)} {self.choice(PREDICATES)} {thing} ."
            statements.append(triple)
            statements += [f"{graph} {{ {triple} }}" for graph in (":g", ":h") if self.random() < 0.4]
        return "".join(f"@prefix {name}: <{NAMES[name]}> .\n" for name in ("", "xsd")) + "\n".join(statements)

    def query(self):
        self.depth = self.names = 0
        self.in_graph = False
        return self.pick(
            *["SELECT * { $group }"] * 4,
            "SELECT DISTINCT $var { $group }",
            "SELECT ?a ?b ($expression AS ?e) { ?a $predicate ?b . $group }",
            "SELECT ?a ?b ($expression AS ?e) ($condition AS ?f) { ?a ?c ?b }",
            "SELECT ?a ($aggregate AS ?n) ($aggregate AS ?m) { $group } GROUP BY ?a",
            "SELECT ($aggregate AS ?n) { $group }",
            "ASK { $group }",
            "CONSTRUCT { $var :made $var . ?a ?b ?c } { $group }",
        )

    def var(self):
        return self.choice(VARIABLES)

    def fresh(self):
        self.names += 1
        return f"?n{self.names}"

    def node(self):
        return self.choice(NODES)

    def predicate(self):
        return self.choice(PREDICATES)

    def literal(self):
        return self.choice(LITERALS)

    def number(self):
        return self.choice(NUMBERS)

    def end(self):
        return self.pick(*["$var"] * 5, "$node")

    def triple(self):
        return self.pick(*["$end $predicate $end ."] * 6, "$end $var $end .", "$var $predicate $literal .")

    def path(self):
        if self.depth > 6:
            return self.predicate()
        return self.pick(
            *["$predicate"] * 3, "^($path)", "($path/$path)", "($path|$path)", "($path)+", "!($predicate|^:r)"
        )

    def group(self):
        return self.pick(
            "$triple", "$triple $element", "$triple $element", "$triple $element $element", "$element $triple"
        )

    def element(self):
        if self.depth > 5:
            return self.triple()
        return self.pick(
            *["$triple"] * 3,
            "OPTIONAL { $group }",
            "OPTIONAL { $triple FILTER($condition) }",
            "{ $group } UNION { $group }",
            "{ $group }",
            "MINUS { $group }",
            "FILTER($condition)",
            "FILTER($var = $var)",
            "FILTER EXISTS { $plain }",
            "FILTER NOT EXISTS { $plain }",
            "BIND($expression AS $fresh)",
            "{ ?a $predicate ?b BIND($expression AS ?c) }",
            "VALUES (?a ?c) { ($node $literal) ($node UNDEF) (UNDEF $node) }",
            "VALUES $var { $node $node $number }",
            "GRAPH $var { $triple $triple }",
            "GRAPH :g { $triple OPTIONAL { $triple } }",
            "GRAPH ?g { $plain }",
            "{ SELECT DISTINCT * { $end ($path)+ $end } }",
            "{ SELECT DISTINCT ?a ?b { ?a ($path)* ?b } }",
            "$node ($path)* $fresh . ",
            "{ SELECT $var { $group } }",
            "{ SELECT ?a (COUNT(*) AS ?b) { $group } GROUP BY ?a }",
            "{ SELECT ?a { ?a $predicate ?b } ORDER BY DESC(?a) OFFSET 1 LIMIT 3 }",
        )

    def plain(self):
        """What means the same in every reading of how EXISTS puts values in."""
        return self.pick(
            "$triple",
            "$triple $triple",
            "$triple FILTER($condition)",
            "$triple OPTIONAL { $triple } FILTER($condition)",
            "{ $triple } UNION { $triple FILTER($condition) }",
            "$triple FILTER NOT EXISTS { $triple }",
        )

    def aggregate(self):
        return self.pick(
            "COUNT(*)", "COUNT($var)", "COUNT(DISTINCT $var)", "SUM($var)", "SUM(DISTINCT $var)", "AVG($var)",
            "MIN(STR($var))", "MAX(STRLEN(STR($var)))", "STRLEN(GROUP_CONCAT(STR($var)))",
        )  # fmt: skip

    def condition(self):
        if self.depth > 7:
            return self.pick("BOUND($var)", "$var = $node")
        return self.pick(
            "$expression = $expression", "$expression != $expression", "$var < $number", "$var + 0 >= $expression",
            "($condition) && ($condition)", "($condition) || ($condition)", "!($condition)", "BOUND($var)",
            "isIRI($var)", "isLiteral($var)", "isNumeric($expression)", "sameTerm($var, $var)", "$var = $node",
            "$var IN ($literal, $node)", "$var NOT IN ($literal, $literal, $node, $number, $node, $number)",
            "CONTAINS($text, $text)", "STRSTARTS($text, $text)", "STRENDS($text, $text)", 'REGEX($text, "^a.", "i")',
            'LANGMATCHES(LANG($var), "en")', "STR($var) > STR($var)",
        )  # fmt: skip

    def text(self):
        if self.depth > 7:
            return self.var()
        return self.pick(
            "$var", "$var", '"b"', '""', "STR($var)", "UCASE($text)", "CONCAT($text, $text)", "SUBSTR($text, 2)",
            "SUBSTR($text, 1, 1)", "STRBEFORE($text, $text)", "STRAFTER($text, $text)", 'REPLACE($text, "b", "[x]")',
            "ENCODE_FOR_URI($text)", "MD5(STR($var))", 'STRLANG(STR($var), "de")',
        )  # fmt: skip

    def expression(self):
        if self.depth > 7:
            return self.var()
        return self.pick(
            "$var", "$var", "$literal", "$text", "($expression + $expression)", "($var - $number)", "($var * 2)",
            "($var / 4)", "ABS($var)", "FLOOR($var)", "STRLEN($text)", "DATATYPE($var)", "YEAR($var)",
            "IF($condition, $expression, $expression)", "COALESCE($expression, $expression)", "xsd:integer($var)",
            "xsd:double($var)",
        )  # fmt: skip
