"""The loops of `rule: auto`, compiled on first use.

A text is a row of letter codes: 0 for a space, and 1 to 36 for digits and letters. Ragged rows come as the place where
each starts, and all their items.
"""

import numpy as np

from quadflow.linking.arrays import Array
from quadflow.linking.engine.kernels import compiled

Rows = tuple[Array, Array]
LETTERS = 37
_LAST_DIGIT = 10
_SHORTEST_CODE = 5
_SLOTS = 1 << 16  # Of the tables that note a row's tokens. Every trigram has a slot to itself.


@compiled
def tokenize(texts: Rows, length: int, size: int) -> Rows:
    """Each row's distinct runs of `length` letters, or its words if that is 0, as numbers below `size`."""
    starts, letters = texts
    token_starts, tokens, found = np.zeros(len(starts), np.int64), np.empty(len(letters), np.int32), 0
    seen, window = np.full(_SLOTS, -1, np.int64), LETTERS ** max(length - 1, 0)
    for row in range(len(starts) - 1):
        start, end, number = starts[row], starts[row + 1], np.int64(0)
        # The row is read as if it had a space at each end.
        for at in range(start, end + 1 if end > start else start):
            letter = np.int64(letters[at] if at < end else 0)
            if length:
                if at - length >= start:
                    number -= np.int64(letters[at - length]) * window
                number = number * LETTERS + letter
                is_token = at - start + 2 >= length or at == end
                if length == 3 and at > start and letters[at - 1] == 0:
                    is_token = False  # It spans two words, whose order should not count.
            else:
                is_token = letter == 0
                if letter:
                    number = (number * LETTERS + letter) & 0xFFFFFFFFFFFF
            if is_token:
                token = number if number < size else number % size
                if seen[token % _SLOTS] != row << 32 | token:
                    seen[token % _SLOTS] = row << 32 | token
                    tokens[found] = token
                    found += 1
                if not length:
                    number = np.int64(0)
        token_starts[row + 1] = found
    return token_starts, tokens[:found].copy()


@compiled
def shared_weights(rows: Rows, weights: Array, i: Array, j: Array) -> Array:
    """The weight of the tokens that each pair of rows has in common. Equal `i` should stand together."""
    starts, tokens = rows
    shared, seen = np.zeros(len(i), np.float32), np.full(_SLOTS, -1, np.int64)
    for pair in range(len(i)):
        row, total = np.int64(i[pair]), 0.0
        if pair == 0 or i[pair - 1] != row:
            for at in range(starts[row], starts[row + 1]):
                seen[tokens[at] & (_SLOTS - 1)] = row << 32 | tokens[at]
        for at in range(starts[j[pair]], starts[j[pair] + 1]):
            if seen[tokens[at] & (_SLOTS - 1)] == row << 32 | tokens[at]:
                total += weights[tokens[at]]
        shared[pair] = total
    return shared


@compiled
def edit_similarities(texts: Rows, i: Array, j: Array) -> Array:
    """1 - edits / the longer length, of the first 62 letters. Swapping two neighbours is one edit.

    This is Hyyrö's bit-parallel form: a bit of `up` or `down` says that the distance rises or falls in that row.
    """
    starts, letters = texts
    similarities, places = np.zeros(len(i), np.float32), np.zeros(LETTERS, np.int64)
    for pair in range(len(i)):
        start, other = starts[i[pair]], starts[j[pair]]
        length, other_length = min(starts[i[pair] + 1] - start, 62), min(starts[j[pair] + 1] - other, 62)
        if pair == 0 or i[pair - 1] != i[pair]:
            places[:] = 0
            for at in range(length):
                places[letters[start + at]] |= 1 << at
        if not length or not other_length:
            continue
        rows = (1 << length) - 1
        up, down, same, before, edits = rows, 0, 0, 0, length
        for at in range(other, other + other_length):
            matches = places[letters[at]]
            swapped = ((~same & matches) << 1) & before
            same = ((((matches & up) + up) ^ up) | matches | down | swapped) & rows
            rises, falls = (down | ~(same | up)) & rows, same & up
            edits += (rises >> (length - 1)) - (falls >> (length - 1))
            rises = rises << 1 | 1
            up, down, before = (falls << 1 | ~(same | rises)) & rows, same & rises, matches
        similarities[pair] = 1 - edits / max(length, other_length)
    return similarities


@compiled
def codes_found(texts: Rows, unspaced: Rows, i: Array, j: Array) -> Array:
    """The share of the codes in row `i` of `texts` that occur in row `j` of `unspaced`, or NaN if it has none.

    A code is a word of some length with a digit in it.
    """
    (starts, letters), (other_starts, other_letters) = texts, unspaced
    shares = np.full(len(i), np.nan, np.float32)
    for pair in range(len(i)):
        word, end, has_digit, codes, found = starts[i[pair]], starts[i[pair] + 1], False, 0, 0
        for at in range(word, end + 1):
            if at < end and letters[at]:
                has_digit |= letters[at] <= _LAST_DIGIT
                continue
            if has_digit and at - word >= _SHORTEST_CODE:
                codes += 1
                for place in range(other_starts[j[pair]], other_starts[j[pair] + 1] - (at - word) + 1):
                    same = 0
                    while same < at - word and letters[word + same] == other_letters[place + same]:
                        same += 1
                    if same == at - word:
                        found += 1
                        break
            word, has_digit = at + 1, False
        if codes:
            shares[pair] = found / codes
    return shares


@compiled
def invert(rows: Rows, members: Array, size: int) -> Rows:
    """For each token, those of the members that have it."""
    starts, tokens = rows
    ends = np.zeros(size + 2, np.int32)
    for row in members:
        for at in range(starts[row], starts[row + 1]):
            ends[tokens[at] + 2] += 1
    for token in range(size):
        ends[token + 2] += ends[token + 1]
    holders = np.empty(ends[-1], np.int32)
    for row in members:
        for at in range(starts[row], starts[row + 1]):
            holders[ends[tokens[at] + 1]] = row
            ends[tokens[at] + 1] += 1
    return ends[:-1], holders


@compiled
def nearest_rows(
    rows: Rows, index: Rows, weights: Array, lengths: Array, asked: Array, budget: int, most: int
) -> Array:
    """For each row that is asked, the `most` others in the index with the highest cosine, or -1 for too few.

    A row's tokens are looked up from the rarest on, until they have led to `budget` rows.
    """
    (starts, tokens), (index_starts, holders) = rows, index
    nearest, best = np.full((len(asked), most), -1, np.int32), np.zeros(most, np.float32)
    sums, touched = np.zeros(len(lengths), np.float32), np.empty(budget + 1, np.int32)
    ordered = np.empty(64, np.int64)
    for number in range(len(asked)):
        row, usable = asked[number], 0
        if starts[row + 1] - starts[row] > len(ordered):
            ordered = np.empty(starts[row + 1] - starts[row], np.int64)
        for token in tokens[starts[row] : starts[row + 1]]:
            key, place = np.int64(index_starts[token + 1] - index_starts[token]) << 32 | token, usable
            if key >> 32:
                while place and ordered[place - 1] > key:
                    ordered[place] = ordered[place - 1]
                    place -= 1
                ordered[place] = key
                usable += 1
        left, count = budget, 0
        for key in ordered[:usable]:
            first, size, weight = index_starts[key & 0xFFFFFFFF], key >> 32, weights[key & 0xFFFFFFFF]
            if size > left and count > 1:
                break
            for at in range(first, first + min(size, left)):
                touched[count] = holders[at]
                count += sums[holders[at]] == 0
                sums[holders[at]] += weight
            left -= min(size, left)
        best[:] = 0
        for other in touched[:count]:
            cosine, place = np.float32(sums[other] / lengths[other]), most - 1
            sums[other] = 0
            if cosine > best[place] and other != row:
                while place and best[place - 1] < cosine:
                    best[place], nearest[number, place] = best[place - 1], nearest[number, place - 1]
                    place -= 1
                best[place], nearest[number, place] = cosine, other
    return nearest
