"""Both rules of the link benchmark, written by hand over all pairs. Reads left.nt and right.nt; prints the links."""

import re
import sys
from collections import defaultdict

import numpy as np
from rapidfuzz.distance import Jaro, Levenshtein
from rapidfuzz.process import cdist

BLOCK = 2_000


def read(file):
    """The subjects, and a column for each property."""
    records = defaultdict(dict)
    with open(file) as lines:  # noqa: PTH123
        for subject, name, value in re.findall(r'(\S+) <\S+[/#](\w+)> "(.*)" \.', lines.read()):
            records[subject][name] = value.lower()
    return list(records), {name: [record[name] for record in records.values()] for name in records[subject]}


def people(left, right):
    born, other_born = (np.array(side["born"], int) for side in (left, right))
    for start in range(0, len(born), BLOCK):
        names = left["name"][start : start + BLOCK]
        edits = cdist(names, right["name"], scorer=Levenshtein.distance, score_cutoff=2, dtype=np.uint8, workers=-1)
        i, j = np.divmod(np.flatnonzero(edits <= 2), len(other_born))
        close = np.abs(born[i + start] - other_born[j]) <= 1
        yield from zip(i[close] + start, j[close], strict=True)


def places(left, right):
    def points(side):
        north, east = (np.radians(np.array(side[axis], float)) for axis in ("lat", "long"))
        return np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])

    ours, theirs = points(left).T, points(right)
    for start in range(0, len(ours), BLOCK):
        names = cdist(left["label"][start : start + BLOCK], right["label"], scorer=Jaro.similarity, workers=-1)
        kilometres = np.degrees(np.arccos(np.minimum(ours[start : start + BLOCK] @ theirs, 1))) * 111.189577
        i, j = np.nonzero((names + np.maximum(1 - kilometres / 40, 0)) / 2 >= 0.9)
        yield from zip(i + start, j, strict=True)


(sources, left), (targets, right) = read("left.nt"), read("right.nt")
for i, j in {"people": people, "places": places}[sys.argv[1]](left, right):
    print(sources[i], "<http://www.w3.org/2002/07/owl#sameAs>", targets[j], ".")
