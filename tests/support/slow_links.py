"""Link rules scored the slow and obvious way: one pair at a time, straight from the definitions."""

import math
import unicodedata
from collections import Counter
from datetime import date
from itertools import product, takewhile

from quadflow.linking.model import Dialect, ValueComparison, ValuePath
from support.projects import EX


def units(text):
    data = text.encode("utf-16-le")
    return [data[at : at + 2] for at in range(0, len(data), 2)]


def edits(one, other):
    row = list(range(len(other) + 1))
    for n, ours in enumerate(one, 1):
        diagonal, row[0] = row[0], n
        for m, theirs in enumerate(other, 1):
            diagonal, row[m] = row[m], min(row[m] + 1, row[m - 1] + 1, diagonal + (ours != theirs))
    return row[-1]


def jaro(one, other):
    window = math.ceil(min(len(one), len(other)) / 2)

    def matched(first, second):
        free = list(second)
        for at, unit in enumerate(first):
            if places := [n for n, other in enumerate(free) if other == unit and abs(n - at) <= window]:
                free[places[0]] = None
                yield unit

    ours, theirs = list(matched(one, other)), list(matched(other, one))
    if not ours:
        return 0
    swapped = sum(a != b for a, b in zip(ours, theirs, strict=False)) // 2
    return (len(ours) / len(one) + len(theirs) / len(other) + (len(ours) - swapped) / len(ours)) / 3


def kilometres(one, other):
    (north, east), (other_north, other_east) = ([math.radians(float(n)) for n in t.split()] for t in (one, other))
    across = math.cos(north) * math.cos(other_north) * math.sin((east - other_east) / 2) ** 2
    angle = 2 * math.asin(min(math.sqrt(math.sin((north - other_north) / 2) ** 2 + across), 1))
    return 0 if angle < 1e-13 else math.degrees(angle) * 111.189577


def unaccented(text):
    return "".join(c for c in unicodedata.normalize("NFD", text.lower()) if not unicodedata.combining(c))


def trigrams(values):
    plain = ("".join(c for c in unaccented(value) if c.isalnum() or c == " ") for value in values)
    return {text[at : at + 3] for text in (f" {' '.join(p.split())} " for p in plain) for at in range(len(text) - 2)}


def stoilos(one, other, shortest):
    if one.lower() == other.lower():
        return 1
    a, b = (units("".join(c for c in text.lower() if c not in "._ -")) for text in (one, other))
    sizes, common = (len(a), len(b)), 0
    if 0 in sizes:
        return 0
    while pieces := [
        (-size, i, j)
        for size in range(shortest, min(len(a), len(b)) + 1)
        for i, j in product(range(len(a) - size + 1), range(len(b) - size + 1))
        if a[i : i + size] == b[j : j + size]
    ]:
        size, i, j = min(pieces)
        del a[i : i - size], b[j : j - size]
        common -= size
    commonality, ours, theirs = 2 * common / sum(sizes), len(a) / sizes[0], len(b) / sizes[1]
    prefix = len(
        list(takewhile(lambda pair: pair[0] == pair[1], zip(units(one)[:-1], units(other)[:-1], strict=False)))
    )
    difference = ours * theirs / (0.6 + 0.4 * (ours + theirs - ours * theirs))
    return max(commonality - difference + 0.1 * min(prefix, 4) * (1 - commonality), 0)


def value_distance(metric, settings, dialect, one, other):
    if settings.get("reverse"):
        one, other = other, one
    a, b = units(one), units(other)
    match metric:
        case "startsWith":
            return float(len(b) < settings["minLength"] or a[: len(b)] != b)
        case "isSubstring":
            return float(not one or one not in other)
        case "substring":
            return 1 - stoilos(one, other, settings["granularity"])
        case "equality" | "inequality":
            return float((one == other) == (metric == "inequality"))
        case "relaxedEquality":
            return float(unaccented(one) != unaccented(other))
        case "levenshteinDistance":
            return edits(a, b)
        case "levenshtein":
            return edits(a, b) / max(len(a), len(b), 1)
        case "jaro":
            return 1 - jaro(a, b)
        case "jaroWinkler":
            prefix = max(n for n in range(min(4, len(a), len(b)) + 1) if a[:n] == b[:n])
            return (1 - jaro(a, b)) * (1 - 0.1 * prefix)
        case "qGrams":
            q, pad = settings["q"], units("#") * (settings["q"] - 1)
            a, b = (Counter(tuple(t[n : n + q]) for n in range(len(t) - q + 1)) for t in (pad + a + pad, pad + b + pad))
            if not a and not b:
                return 0
            if dialect == Dialect.SIMILARITY:
                return 1 - 2 * (a & b).total() / (a + b).total()
            return 1 - len(a.keys() & b.keys()) / len(a | b)
        case "lowerThan":
            try:
                return float(not float(one) < float(other))
            except ValueError:
                return float(not one < other)
    try:
        match metric:
            case "num":
                return abs(float(one) - float(other))
            case "numericEquality":
                return float(round(abs(float(one) - float(other)), 9) > settings["precision"])
            case "wgs84":
                return kilometres(one, other)
            case "date":
                first, second = map(date.fromisoformat, (one, other))
                if dialect.is_old:
                    return abs(
                        365 * (first.year - second.year) + 30 * (first.month - second.month) + first.day - second.day
                    )
                return abs((first - second).days)
    except ValueError:
        return 1 if metric == "numericEquality" else math.inf
    raise NotImplementedError(metric)


class SlowScorer:
    def __init__(self, rule, sides):
        self.rule = rule
        self.sides = sides

    def score(self, source, target):
        score = self.partial(self.rule.root, source, target)
        return self.rule.floor if score is None else score

    def values(self, input, record):
        if isinstance(input, ValuePath):
            return record.get(input.steps[0].predicate.removeprefix(EX), [])
        inputs = [self.values(inner, record) for inner in input.inputs]
        if input.function == "concat":
            return [" ".join(parts) for parts in product(*inputs)]
        each = {
            "lowerCase": lambda v: [v.lower()],
            "tokenize": lambda v: v.rstrip(" ").split(" ") if v.strip() or not v else [],
        }
        return [result for value in inputs[0] for result in each[input.function](value)]

    def distance(self, compare, source, target):
        ours, theirs = (set(self.values(*side)) for side in zip(compare.inputs, (source, target), strict=True))
        if not ours or not theirs:
            return None
        if ours == theirs == {""}:
            return math.inf if compare.metric == "levenshteinDistance" else 1
        if compare.metric not in ("jaccard", "dice", "softjaccard"):
            ours, theirs = ours - {""} or ours, theirs - {""} or theirs
        if compare.flipped:
            ours, theirs = theirs, ours
        settings = dict(compare.settings)
        match compare.metric:
            case "softjaccard":
                near = {a: {b for b in theirs if edits(units(a), units(b)) <= settings["maxDistance"]} for a in ours}
                ours = {value for a in ours for value in near[a] or [a]}
                return 1 - len(ours & theirs) / len(ours | theirs)
            case "jaccard":
                return 1 - len(ours & theirs) / len(ours | theirs)
            case "dice":
                return 1 - 2 * len(ours & theirs) / (len(ours) + len(theirs))
            case "tfidf":
                texts = [
                    v
                    for i, side in zip(compare.inputs, self.sides, strict=True)
                    for r in side
                    if (v := self.values(i, r))
                ]
                holders = Counter(token for values in texts for token in trigrams(values))
                a, b = trigrams(ours), trigrams(theirs)
                shared, *whole = (
                    sum(math.log((len(texts) + 1) / holders[t]) ** 2 for t in tokens) for tokens in (a & b, a, b)
                )
                return round(1 - shared / math.sqrt(math.prod(whole)), 13) if shared else 1
        return min(value_distance(compare.metric, settings, self.rule.dialect, *pair) for pair in product(ours, theirs))

    def partial(self, operator, source, target):
        if isinstance(operator, ValueComparison):
            distance = self.distance(operator, source, target)
            score = None if distance is None else self.compared(operator, distance)
        else:
            score = self.aggregated(operator, [self.partial(child, source, target) for child in operator.children])
        return None if score is None else round(score, 12)

    def compared(self, compare, distance):
        share = round(distance / compare.reach, 12) if compare.reach else 0 if distance == 0 else math.inf
        if self.rule.similarity is None:
            return 1 - share if share <= 2 else None if compare.required else -1
        if share == 0 or share >= 1:
            return float(share == 0)
        return {"linear": 1 - share, "step": 1, "logistic": 1 / (1 + math.exp(10 * share - 5))}[compare.curve]

    def aggregated(self, aggregate, scores):
        function, settings, dialect = aggregate.function, dict(aggregate.settings), self.rule.dialect
        match function, scores[0]:
            case "negate", score:
                return 1 if score is None else -score
            case "scale", score:
                return None if score is None else score * settings["factor"]
            case "handleMissingValues", score:
                return settings["defaultValue"] if score is None else score
        children = list(zip(aggregate.children, scores, strict=True))
        if any(child.required and score is None for child, score in children):
            return None
        if function == "firstNonEmpty":
            return next((score for score in scores if score is not None), None)
        if dialect == Dialect.CURRENT:
            if function not in ("min", "max") and None in scores:
                return None
        elif set(scores) == {None}:
            return None
        filler = {Dialect.SIMILARITY: 0, Dialect.CURRENT: -1}.get(dialect)
        used = [(c.weight, filler if s is None else s) for c, s in children if s is not None or filler is not None]
        if function == "average" and dialect == Dialect.DISTANCE:
            used = [(weight * (9 if score >= 0 else 10), score) for weight, score in used]
        total, lowest = sum(weight for weight, _ in used), min(score for _, score in used)
        match function:
            case "min":
                return -1 if dialect == Dialect.CURRENT and lowest < 0 else lowest
            case "max":
                return max(score for _, score in used)
            case "average":
                return sum(weight * score for weight, score in used) / total
            case "quadraticMean":
                return math.sqrt(sum(weight * score**2 for weight, score in used) / total)
        whole = math.prod(score**weight for weight, score in used)
        return -1 if whole < 0 and total > 1 else whole ** (1 / total)


def slow_selection(scores, verdicts, threshold, selection, undirected):
    """The pairs that become links. Entities with one position are one entity, on whichever side."""
    if selection.no_self_links:
        scores = {(i, j): score for (i, j), score in scores.items() if i != j}
    links = [pair for pair in scores if verdicts.get(pair) == "accept"]
    reaching = [pair for pair in scores if scores[pair] >= threshold and pair not in verdicts]
    rivals = Counter(i for i, _ in links + reaching)
    for i, j in sorted(reaching, key=lambda pair: (-scores[pair], pair)):
        sources, targets = [a for a, _ in links], [b for _, b in links]
        is_taken = i in sources or j in targets or (undirected and (i in targets or j in sources))
        is_full = selection.limit and sources.count(i) >= selection.limit
        if not ((selection.one_to_one and is_taken) or is_full or (selection.unambiguous and rivals[i] > 1)):
            links.append((i, j))
    return {tuple(sorted(pair)) if undirected else pair for pair in links}
