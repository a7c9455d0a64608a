"""Which paths of the two sides say the same, found from pairs that are each other's clear best match."""

import math
import re
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import polars as pl

from quadflow.linking.arrays import Array, spread
from quadflow.linking.auto import candidates, texts
from quadflow.linking.auto.quantities import are_mostly, coordinate_paths, kind_of
from quadflow.linking.auto.records import Records
from quadflow.linking.auto.rivals import Candidates
from quadflow.linking.model import SIDES, SOURCE, TARGET, ComparedField, FieldKind, Hop, LearnedRule, ValuePath

Paths = tuple[ValuePath, ...]
_SAMPLE = 3_000
_MOST_OFFERED = 30_000
_EXAMPLES = 300
_SUREST = 30  # Where few entities have a partner, only the first examples are right.
_LEAST_AGREEMENT = 0.1
_LEAST_GAIN = 0.05  # In agreement, for one more path to join a field.
_LEAST_OF_A_SCRIPT = 0.05
_NAME = re.compile(
    r"(?i)(?:\A|[/#])(?:name|(?:pref)?label|(?:company|firm|organi[sz]ation|vendor|supplier|customer)(?:[ _]?name)?)\Z"
)
_OFTEN = 5
_ALIKE = 0.6
_VARIED = 20


def choose_fields(records: Records) -> LearnedRule:
    """A rule without weights."""
    paths = [list(side.values) for side in records.sides]
    by_sound = _mixes_scripts(records, paths)
    places = [_place(records, side) for side in SIDES] if not records.within else [_place(records, SOURCE)] * 2
    if all(places):
        paths = [[path for path in paths[side] if path not in places[side]] for side in SIDES]
    examples = _Examples.find(records, paths, by_sound)
    if records.within and (name := _name_of_mentions(examples, paths[SOURCE])):
        return LearnedRule((ComparedField(((name,), (name,)), "text", 1),), by_sound=by_sound)
    aligned: dict[tuple[Paths, Paths], float]
    if records.within:
        aligned = {((path,), (path,)): examples.agreement((path,), (path,))[0] for path in paths[SOURCE]}
    else:
        aligned = _aligned(examples, paths)
    fields = [_field(records, pair, agreement) for pair, agreement in aligned.items()]
    if all(places):
        fields.append(ComparedField((places[SOURCE], places[TARGET]), "place", 0.5))
    fields.sort(key=lambda field: -field.importance)
    used = [{path for field in fields for path in field.paths[side]} for side in SIDES]
    source, target = (tuple(path for path in paths[side] if path not in used[side]) for side in SIDES)
    return LearnedRule(tuple(fields), (source, target), by_sound)


@dataclass(frozen=True)
class _Examples:
    """Pairs that are likely the same, going by all their text."""

    records: Records
    by_sound: bool
    ends: tuple[Array, Array]  # Positions within each side.
    usual_best: float  # How similar an entity typically is to its nearest.

    @classmethod
    def find(cls, records: Records, paths: list[list[ValuePath]], by_sound: bool) -> "_Examples":
        words = records.in_words(paths, by_sound)
        if by_sound:
            words = texts.joined([words, texts.consonants(words)])
        asked, offered = sorted(map(records.members, SIDES), key=len)
        # Among a part of a large side, fewer find their partner, so more must ask.
        offered = offered[spread(len(offered), _MOST_OFFERED)]
        asked = asked[spread(len(asked), _SAMPLE * math.ceil(records.count / _MOST_OFFERED / 4))]
        kept = np.union1d(asked, offered)
        words, (asked, offered) = (
            words.gather(kept),
            (np.searchsorted(kept, e).astype(np.int32) for e in (asked, offered)),
        )
        i, j = candidates.ends_of([candidates.nearest(words, asked, offered, 4)])
        cosines = texts.Tokens(texts.letters(words), 3).cosines(i, j)
        leads = cosines - Candidates(i, j, len(kept), (True, True)).best_rivals(cosines, 0)
        merits = cosines if records.within else np.where(leads > 0, cosines + leads, 0)
        best = np.argsort(-merits, kind="stable")[: math.ceil((merits > 0).sum() / (10 if records.within else 2))]
        best = np.concatenate([best[:_SUREST], best[_SUREST:][spread(len(best[_SUREST:]), _EXAMPLES)]])
        nearest = np.zeros(len(kept), np.float32)
        np.maximum.at(nearest, np.concatenate([i, j]), np.tile(cosines, 2))
        ends = kept[i[best]], kept[j[best]] - records.first_target
        return cls(records, by_sound, ends, float(np.median(nearest[asked])))

    def agreement(self, source: Paths, target: Paths) -> tuple[float, float]:
        """How much more alike the examples are than strangers: on average where both have values, and in total."""
        ours, theirs = (
            texts.joined([self.records.words(role, path, self.by_sound).gather(ends) for path in paths])
            for role, paths, ends in zip((SOURCE, self.records.roles[-1]), (source, target), self.ends, strict=True)
        )
        tokens, i = texts.Tokens(texts.letters(pl.concat([ours, theirs])), 3), np.arange(len(ours), dtype=np.int32)
        j = i + np.int32(len(i))
        gains, have_values = tokens.cosines(i, j), ((ours != "") & (theirs != "")).to_numpy()
        if len(i) > 1:
            gains -= tokens.cosines(i, np.roll(j, len(j) // 2))
        doubt = min(5, len(i) / 4) + 1e-9  # So that a few values do not make a high mean.
        means = [gains[:most].sum() / (have_values[:most].sum() + doubt) for most in (_SUREST, len(i))]
        return float(max(means)), float(gains.sum())


def _name_of_mentions(examples: _Examples, paths: list[ValuePath]) -> ValuePath | None:
    """The path with a name, if the rows only mention the entity that it names, as payments do their supplier.

    Such rows are not alike as wholes. But most share their name with many, and those have more in common than
    namesakes would.
    """
    names = [path for path in paths if isinstance(last := path.steps[-1], Hop) and _NAME.search(last.predicate)]
    if not names or len(paths) == 1 or examples.usual_best >= _ALIKE:
        return None
    records, name = examples.records, names[0]
    rows = records.words(SOURCE, name, examples.by_sound).to_frame("name").with_row_index()
    rows = rows.filter(pl.col("name") != "", pl.len().over("name") >= _OFTEN)
    if rows.height < records.count / 2 or rows["name"].n_unique() < _VARIED:
        return None
    pairs = rows.select("index", other=pl.col("index").reverse().over("name")).filter(pl.col("index") < pl.col("other"))
    pairs = pairs[np.random.default_rng(0).permutation(pairs.height)[:_SAMPLE]]
    namesakes = replace(examples, ends=(pairs["index"].to_numpy(), pairs["other"].to_numpy()))
    varied = [path for path in paths if path != name and records.written(SOURCE, path).n_unique() >= _VARIED]
    gains = (namesakes.agreement((path,), (path,))[1] / pairs.height for path in varied)
    return name if max(gains, default=0) >= _LEAST_AGREEMENT else None


def _aligned(examples: _Examples, paths: list[list[ValuePath]]) -> dict[tuple[Paths, Paths], float]:
    """The paths that correspond, each at most once, with their agreement. Those of one name need not show any."""
    found = {(p, q): examples.agreement((p,), (q,)) for p, q in product(*paths)}
    likely = [pair for pair, (mean, _) in found.items() if mean >= _LEAST_AGREEMENT or pair[SOURCE] == pair[TARGET]]
    likely.sort(key=lambda pair: -found[pair][1])
    fields: list[tuple[Paths, Paths]] = []
    for p, q in likely:
        if all(p not in source and q not in target for source, target in fields):
            fields.append(((p,), (q,)))
    # One side may have a whole name where the other has its parts.
    for p, q in likely:
        holding = [number for number, (source, target) in enumerate(fields) if p in source or q in target]
        if len(holding) == 1:
            source, target = field = fields[holding[0]]
            source, target = (tuple(x for x in paths[s] if x in (*field[s], (p, q)[s])) for s in SIDES)
            if examples.agreement(source, target)[0] >= examples.agreement(*field)[0] + _LEAST_GAIN:
                fields[holding[0]] = source, target
    if not fields and all(paths):
        fields.append((tuple(paths[SOURCE]), tuple(paths[TARGET])))
    return {field: examples.agreement(*field)[0] for field in fields}


def _field(records: Records, paths: tuple[Paths, Paths], agreement: float) -> ComparedField:
    values = records.as_written(paths)
    kind: FieldKind = kind_of(values)
    variety = math.log(values.n_unique() + 1) / math.log(records.count + 1)
    return ComparedField(paths, kind, max(round(math.sqrt(max(agreement, 0.02)) * variety**2, 2), 0.01))


def _place(records: Records, side: int) -> Paths:
    """The path or the two paths that say where an entity is, if any do."""
    paths = list(records.sides[side].values)
    for option in filter(None, [coordinate_paths(paths), *((path,) for path in paths)]):
        sample = spread(len(records.sides[side]), _SAMPLE)
        values = texts.joined([records.written(side, path).gather(sample) for path in option])
        if are_mostly(values, "place") if len(option) > 1 else kind_of(values) == "place":
            return option
    return ()


def _mixes_scripts(records: Records, paths: list[list[ValuePath]]) -> bool:
    """Whether some of the entities are written in Latin, and some mostly in another script, or in two others."""
    sample = records.as_written(paths).gather(spread(records.count, _SAMPLE))
    scripts = ["Latin", "Cyrillic", "Greek", "Arabic", "Hebrew", "Devanagari", "Hangul", "Thai"]
    counts = [sample.str.count_matches(rf"\p{{{script}}}").to_numpy().astype(np.int64) for script in scripts]
    letters = sample.str.count_matches(r"\p{L}").to_numpy()
    main = np.argmax([*counts, letters - sum(counts)], axis=0)[letters > 0]
    return bool(np.bincount(main, minlength=1).max() < (1 - _LEAST_OF_A_SCRIPT) * len(main))
