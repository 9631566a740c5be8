from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count

import pytest

from ingle.bulk.ordering import MOST_AHEAD, InOrder
from tests.support.server.process import wait_until


def finished(value):
    future = Future()
    future.set_result(value)
    return future


def test_others_pass_a_slow_item_but_only_so_far():
    slow, begun = Future(), []

    def start(item):
        begun.append(item)
        return finished(item) if item else slow

    items = InOrder(count(), start, width=4)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(next, items)
        wait_until(lambda: len(begun) >= MOST_AHEAD)
        slow.set_result(0)
        assert first.result() == (0, slow)
    assert len(begun) == MOST_AHEAD
    assert [next(items)[1].result() for _ in range(2000)] == list(range(1, 2001))
    assert len(begun) <= 2001 + 4


def test_after_ctrl_c_what_ran_is_cancelled_and_later_run_again():
    futures = []

    def start(item):
        futures.append(Future() if len(futures) < 3 else finished(item))
        if len(futures) == 3:
            raise KeyboardInterrupt
        return futures[-1]

    items = InOrder("abcd", start, width=4)
    with pytest.raises(KeyboardInterrupt):
        next(items)
    assert futures[0].cancelled() and futures[1].cancelled()
    assert [future.result() for _, future in items] == list("abcd")
