"""All described things, and the part of them that one neighbourhood sees."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from urllib.parse import unquote

from quadflow.errors import DataError
from quadflow.federation import vocabulary as v
from quadflow.federation.planner.graph import Statement
from quadflow.federation.things.readings import AccessMappings, Offer, Reading, Statements
from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import RDF_TYPE


class Library:
    """The descriptions of all things, and which thing each node belongs to.

    A thing owns itself, its parts and their descriptions. Other nodes, such as a room, belong to nobody.
    """

    def __init__(self, triples: Iterable[Statement]) -> None:
        self.statements: Statements = {}
        self.mentions: dict[str, list[str]] = defaultdict(list)  # The subjects that have each node as an object.
        for s, p, o in dict.fromkeys(triples):
            self.statements.setdefault(s, {}).setdefault(p, []).append(o)
            if not o.startswith('"'):
                self.mentions[o].append(s)
        self._descriptions: dict[str, dict[str, None]] = defaultdict(dict)
        self.things: dict[str, None] = {}
        self.owners: dict[str, list[str]] = {}
        self._find_things()
        self.readings = {thing: self._readings(thing, self._claim(thing)) for thing in list(self.things)}
        self._adopt_strays()
        self.ids = self._ids()
        # Whoever states a link, it reaches the thing that it names, and is as private as both.
        self.targets = {
            (node, target)
            for readings in self.readings.values()
            for reading in readings
            if (target := self.ids.get(reading.link.oid or ""))
            for node in reading.nodes
            if self.statements.get(node, {}).keys() & {v.HREF, v.FROM}
        }

    def seen_by(self, *neighbourhoods: Collection[str] | None) -> "ThingsView":
        """The things that are in each of these sets of ids. None stands for all things."""
        allowed = [{self.ids.get(name) for name in ids} for ids in neighbourhoods if ids is not None]
        return ThingsView(self, [thing for thing in self.things if all(thing in permitted for permitted in allowed)])

    def _find_things(self) -> None:
        for node, stated in list(self.statements.items()):
            classes = stated.get(RDF_TYPE, ())
            if v.ECOSYSTEM_CLASSES.intersection(classes):
                self.things |= dict.fromkeys(stated.get(v.HAS_COMPONENT, ()))
                del self.statements[node]
                continue
            if v.PROVIDES in stated or v.THING_CLASSES.intersection(classes):
                self.things[node] = None
            for described in (target for predicate in v.DESCRIBES for target in stated.get(predicate, ())):
                self._descriptions[described][node] = None
            for description in (target for predicate in v.DESCRIBED_BY for target in stated.get(predicate, ())):
                self._descriptions[node][description] = None

    def _adopt_strays(self) -> None:
        """A described resource that is no part of a thing is a thing itself, unless it only shapes nested values."""
        nested = {target for stated in self.statements.values() for target in stated.get(v.TRANSFORMED_BY, ())}
        for node, descriptions in list(self._descriptions.items()):
            if node not in self.owners and descriptions.keys() - nested:
                self.things[node] = None
                self.readings[node] = self._readings(node, self._claim(node))

    def _claim(self, thing: str) -> list[str]:
        """Record the thing as the owner of all its parts, and return those."""
        parts, seen = [thing], {thing}
        for node in parts:
            self.owners.setdefault(node, []).append(thing)
            stated = self.statements.get(node, {})
            following = [target for predicate in v.PARTS.intersection(stated) for target in stated[predicate]]
            for part in [*following, *self._descriptions.get(node, ())]:
                if part not in seen and part not in self.things and not part.startswith('"'):
                    seen.add(part)
                    parts.append(part)
        return parts

    def _readings(self, thing: str, parts: list[str]) -> list[Reading]:
        access = AccessMappings(self.statements)
        pairs = ((node, description) for node in parts for description in self._descriptions.get(node, ()))
        try:
            return [reading for node, description in pairs for reading in access.readings(node, description)]
        except DataError as error:
            raise DataError(f"The description of {text_of(thing)}: {error}") from None

    def _ids(self) -> dict[str, str]:
        """The thing for each id. A thing is known by its IRI, and by any identifier that no other thing has.

        The IRI's last segment counts as an identifier, the oid, if the IRI is VICINITY's or the thing's links say so.
        """
        by_oid = defaultdict(set)
        for thing in self.things:
            iri = text_of(thing)
            oid = unquote(re.split("[/#:]", iri)[-1])
            if iri.startswith(v.THINGS) or any(reading.link.oid == oid for reading in self.readings[thing]):
                by_oid[oid].add(thing)
            for stated in self.statements.get(thing, {}).get(v.IDENTIFIER, ()):
                by_oid[text_of(stated)].add(thing)
        oids = {oid: thing for oid, (thing, *others) in by_oid.items() if not others}
        return oids | {text_of(thing): thing for thing in self.things}


class ThingsView:
    """The things that one user sees, and all that they lead to. Other things and the links to them are hidden."""

    def __init__(self, library: Library, things: list[str]) -> None:
        self._library = library
        self.things = things
        allowed = set(things)
        self.hidden = {node for node, owners in library.owners.items() if allowed.isdisjoint(owners)}
        self.hidden |= {node for node, target in library.targets if target not in allowed}
        # A blank node that speaks of a hidden one, such as a link with its relation, is about that one.
        for node in (queue := list(self.hidden)):
            for blank in library.mentions.get(node, ()):
                if blank.startswith("_:") and blank not in self.hidden and blank not in library.owners:
                    self.hidden.add(blank)
                    queue.append(blank)
        self.readings = {
            reading: thing
            for thing in things
            for reading in library.readings[thing]
            if self.hidden.isdisjoint(reading.nodes)
        }

    @cached_property
    def offers(self) -> frozenset[Offer]:
        return frozenset[Offer]().union(*{reading.offers for reading in self.readings})

    @cached_property
    def _everything(self) -> list[tuple[str, Statement]]:
        return list(self._walk(self.things))

    @cached_property
    def thing_of(self) -> dict[str, str]:
        """For each subject, a thing whose description has its statements."""
        return {triple[0]: thing for thing, triple in reversed(self._everything)}

    def triples(self, things: Iterable[str] | None = None) -> list[Statement]:
        return [triple for _, triple in (self._everything if things is None else self._walk(list(things)))]

    def without_hidden(self, triples: list[Statement]) -> list[Statement]:
        """The triples of replies, without what they say of hidden things and of the nodes next to those."""
        gone = {end for s, _, o in triples for end in (s, o) if end in self.hidden}
        blanks = {
            end for s, _, o in triples for end in (s, o) if end.startswith("_:") and end not in self._library.owners
        }
        while more := {b for s, _, o in triples for a, b in ((s, o), (o, s)) if a in gone and b in blanks} - gone:
            gone |= more
        touching = {b for s, _, o in triples for a, b in ((s, o), (o, s)) if a in gone} - self._library.owners.keys()
        return [
            triple
            for triple in triples
            if triple[0] not in gone and triple[0] not in touching and triple[2] not in gone
        ]

    def name_of(self, reading: Reading) -> str:
        """The name of a live value in messages: its thing, and its property if it has one."""
        library, thing = self._library, self.readings[reading]
        holders = (
            node for node in [reading.subject, *library.mentions.get(reading.subject, ())] if node not in self.hidden
        )
        names = [name for holder in holders for name in library.statements.get(holder, {}).get(v.NAME, ())]
        return text_of(thing) + (f" ({text_of(names[0])})" if names else "")

    def _walk(self, things: list[str]) -> Iterator[tuple[str, Statement]]:
        """The visible statements around these things, each with the thing that leads to it."""
        library, wanted = self._library, set(things)
        parts = {node: thing for node, owners in library.owners.items() for thing in owners if thing in wanted}
        reached = {node: thing for node, thing in parts.items() if node not in self.hidden}
        pointing = {s: thing for node, thing in reached.items() for s in library.mentions.get(node, ())}
        yield from self._spread(list(reached), reached)
        for node, thing in pointing.items():
            if node in reached or node in library.owners or node in self.hidden:
                continue
            stated = [(node, p, o) for p, objects in library.statements.get(node, {}).items() for o in objects]
            if self._touches_hidden(node):
                yield from (
                    (thing, triple) for triple in stated if triple[2] in library.owners and triple[2] not in self.hidden
                )
            else:
                reached[node] = thing
                yield from self._spread([node], reached)

    def _touches_hidden(self, node: str) -> bool:
        """Whether a node has a link to or from a hidden one, so that its statements may be about that one."""
        objects = (target for targets in self._library.statements.get(node, {}).values() for target in targets)
        return not self.hidden.isdisjoint([*objects, *self._library.mentions.get(node, ())])

    def _spread(self, queue: list[str], reached: dict[str, str]) -> Iterator[tuple[str, Statement]]:
        """The statements of the queued nodes and of the ownerless nodes behind them, which are added to `reached`."""
        library = self._library
        for node in queue:
            for predicate, objects in library.statements.get(node, {}).items():
                for target in objects:
                    if target in self.hidden:
                        continue
                    yield reached[node], (node, predicate, target)
                    is_new = target in library.statements and target not in reached and target not in library.owners
                    if is_new and (node in library.owners or not self._touches_hidden(target)):
                        reached[target] = reached[node]
                        queue.append(target)
