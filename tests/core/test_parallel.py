import threading
import weakref

import pytest

from quadflow.core.parallel import ordered_map


@pytest.mark.parametrize("size", [0, 1, 2, 3, 20])
def test_results_come_in_the_order_of_their_items(size):
    assert list(ordered_map(str, range(size))) == [str(number) for number in range(size)]


def test_only_a_sole_item_is_worked_on_in_the_calling_thread():
    def is_here(caller):
        return threading.current_thread() is caller

    assert list(ordered_map(is_here, [threading.current_thread()])) == [True]
    assert list(ordered_map(is_here, [threading.current_thread()] * 2)) == [False, False]


def test_the_first_items_are_freed_before_the_last_is_done():
    alive = weakref.WeakValueDictionary()

    def items():
        for number in range(50):
            alive[number] = item = {number}
            yield item
        assert {0, 1}.isdisjoint(alive)

    assert sum(ordered_map(len, items())) == 50
