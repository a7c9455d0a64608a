"""All described things, and the part of them that one neighbourhood sees."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from urllib.parse import unquote

from quadflow.errors import DataError
from quadflow.federation.planner.graph import Triple
from quadflow.federation.things import vocabulary as v
from quadflow.federation.things.readings import Descriptions, Offer, Reading, Statements, offers
from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import RDF_TYPE


class Library:
    """A thing owns itself, its parts and their descriptions. Other nodes, such as a room, belong to nobody."""

    def __init__(self, triples: Iterable[Triple]) -> None:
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

    def seen_by(self, *neighbourhoods: Collection[str] | None) -> "View":
        """The things that are in each of these sets of ids. None stands for all things."""
        allowed = [{self.ids.get(own) for own in ids} for ids in neighbourhoods if ids is not None]
        return View(self, [thing for thing in self.things if all(thing in own for own in allowed)])

    def _find_things(self) -> None:
        for node, stated in list(self.statements.items()):
            classes = stated.get(RDF_TYPE, ())
            if v.ECOSYSTEM_CLASSES.intersection(classes):
                self.things |= dict.fromkeys(stated.get(v.HAS_COMPONENT, ()))
                del self.statements[node]
                continue
            if v.PROVIDES in stated or v.THING_CLASSES.intersection(classes):
                self.things[node] = None
            for described in (own for predicate in v.DESCRIBES for own in stated.get(predicate, ())):
                self._descriptions[described][node] = None
            for description in (own for predicate in v.DESCRIBED_BY for own in stated.get(predicate, ())):
                self._descriptions[node][description] = None

    def _adopt_strays(self) -> None:
        """A described resource that is no part of a thing is a thing itself, unless it only shapes nested values."""
        nested = {own for stated in self.statements.values() for own in stated.get(v.TRANSFORMED_BY, ())}
        for node, descriptions in list(self._descriptions.items()):
            if node not in self.owners and descriptions.keys() - nested:
                self.things[node] = None
                self.readings[node] = self._readings(node, self._claim(node))

    def _claim(self, thing: str) -> list[str]:
        parts, seen = [thing], {thing}
        for node in parts:
            self.owners.setdefault(node, []).append(thing)
            stated = self.statements.get(node, {})
            following = [own for predicate in v.PARTS.intersection(stated) for own in stated[predicate]]
            for part in [*following, *self._descriptions.get(node, ())]:
                if part not in seen and part not in self.things and not part.startswith('"'):
                    seen.add(part)
                    parts.append(part)
        return parts

    def _readings(self, thing: str, parts: list[str]) -> list[Reading]:
        descriptions = Descriptions(self.statements)
        pairs = ((node, own) for node in parts for own in self._descriptions.get(node, ()))
        try:
            return [reading for node, description in pairs for reading in descriptions.readings(node, description)]
        except DataError as error:
            raise DataError(f"The description of {text_of(thing)}: {error}") from None

    def _ids(self) -> dict[str, str]:
        """A thing is known by its IRI, and by any identifier that no other has.

        The IRI's last part is one, its oid, if the IRI is VICINITY's or the thing's links say so.
        """
        by_oid = defaultdict(set)
        for thing in self.things:
            iri = text_of(thing)
            oid = unquote(re.split("[/#:]", iri)[-1])
            if iri.startswith(v.THINGS) or any(own.link.oid == oid for own in self.readings[thing]):
                by_oid[oid].add(thing)
            for stated in self.statements.get(thing, {}).get(v.IDENTIFIER, ()):
                by_oid[text_of(stated)].add(thing)
        oids = {oid: thing for oid, (thing, *others) in by_oid.items() if not others}
        return oids | {text_of(thing): thing for thing in self.things}


class View:
    """Some things, and all that they lead to short of a thing that is not among them. Links to those are left out."""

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
        return frozenset[Offer]().union(*{offers(reading.mappings) for reading in self.readings})

    @cached_property
    def _everything(self) -> list[tuple[str, Triple]]:
        return list(self._walk(self.things))

    @cached_property
    def thing_of(self) -> dict[str, str]:
        """For each subject, a thing whose description has its statements."""
        return {triple[0]: thing for thing, triple in reversed(self._everything)}

    def triples(self, things: Iterable[str] | None = None) -> list[Triple]:
        return [triple for _, triple in (self._everything if things is None else self._walk(list(things)))]

    def without_hidden(self, triples: list[Triple]) -> list[Triple]:
        """A reply may speak of other things too. What it says of a hidden one goes, and of the nodes next to it."""
        gone = {own for s, _, o in triples for own in (s, o) if own in self.hidden}
        blanks = {
            own for s, _, o in triples for own in (s, o) if own.startswith("_:") and own not in self._library.owners
        }
        while more := {b for s, _, o in triples for a, b in ((s, o), (o, s)) if a in gone and b in blanks} - gone:
            gone |= more
        touching = {b for s, _, o in triples for a, b in ((s, o), (o, s)) if a in gone} - self._library.owners.keys()
        return [own for own in triples if own[0] not in gone and own[0] not in touching and own[2] not in gone]

    def name_of(self, reading: Reading) -> str:
        """The thing, and the property if the value belongs to one."""
        library, thing = self._library, self.readings[reading]
        holders = (
            own for own in [reading.subject, *library.mentions.get(reading.subject, ())] if own not in self.hidden
        )
        names = [name for own in holders for name in library.statements.get(own, {}).get(v.NAME, ())]
        return text_of(thing) + (f" ({text_of(names[0])})" if names else "")

    def _walk(self, things: list[str]) -> Iterator[tuple[str, Triple]]:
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
                yield from ((thing, own) for own in stated if own[2] in library.owners and own[2] not in self.hidden)
            else:
                reached[node] = thing
                yield from self._spread([node], reached)

    def _touches_hidden(self, node: str) -> bool:
        """Then what it says may be about the hidden thing, unless a thing in view points at it, as at its room."""
        objects = (own for targets in self._library.statements.get(node, {}).values() for own in targets)
        return not self.hidden.isdisjoint([*objects, *self._library.mentions.get(node, ())])

    def _spread(self, queue: list[str], reached: dict[str, str]) -> Iterator[tuple[str, Triple]]:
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
