import pytest

from ingle.types import Finished, Progress, Stats, Text
from ingle.worker.outbox import Outbox


@pytest.mark.parametrize(("step_seconds", "sizes"), [(0.014, [2, 4, 4, 2]), (0.04, [2] + [1] * 10)])
def test_only_quick_text_is_gathered_and_the_first_and_last_never_wait(step_seconds, sizes):
    now, updates = [0.0], []
    outbox = Outbox(updates.append, Stats, lambda: None, lambda: now[0])
    text = Text(0, "a")
    for events in [[Progress(5, 5), text], *[[text]] * 9, [Finished(0, "stop", 11)]]:
        now[0] += step_seconds
        outbox.add(7, events)
        outbox.end_step(is_due=outbox.is_due(), idle=False)
    assert [len(update.events) for update in updates] == sizes


def test_what_is_added_at_the_last_call_goes_with_that_update():
    now, updates, late = [0.0], [], [Text(0, "a"), Text(0, "b")]
    outbox = Outbox(updates.append, Stats, lambda: outbox.add(7, [late.pop()]), lambda: now[0])
    outbox.end_step(is_due=outbox.is_due(), idle=False)
    assert (len(late), updates) == (2, [])
    now[0] += 1
    outbox.end_step(is_due=outbox.is_due(), idle=False)
    outbox.flush()
    assert [update.events for update in updates] == [[(7, Text(0, "b"))], [(7, Text(0, "a"))]]
