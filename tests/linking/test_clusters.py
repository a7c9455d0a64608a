import random

import numpy as np

from quadflow.linking.clusters import components


def test_components_are_those_that_spreading_the_lowest_number_finds():
    for seed in range(200):
        chance = random.Random(seed)
        size = chance.randint(1, 40)
        edges = [(chance.randrange(size), chance.randrange(size)) for _ in range(chance.randint(0, size))]
        lowest = list(range(size))
        for a, b in edges * size:
            lowest[a] = lowest[b] = min(lowest[a], lowest[b])
        left, right = np.array(edges, np.uint32).reshape(-1, 2).T
        assert components(size, left, right).tolist() == lowest, seed


def test_a_long_chain_in_any_order_is_one_component():
    chain = np.random.default_rng(1).permutation(20_000)
    assert not components(len(chain), chain[:-1], chain[1:]).any()
