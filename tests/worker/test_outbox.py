import pytest

from ingle.types import Finished, Progress, Stats, Text
from ingle.worker.outbox import Outbox


@pytest.mark.parametrize(("step_seconds", "sizes"), [(0.014, [2, 4, 4, 2]), (0.04, [2] + [1] * 10)])
def test_only_quick_text_is_gathered_and_the_first_and_last_never_wait(step_seconds, sizes):
    now, updates = [0.0], []
    outbox = Outbox(updates.append, Stats, lambda: now[0])
    text = Text(0, "a")
    for events in [[Progress(5, 5), text], *[[text]] * 9, [Finished(0, "stop", 11)]]:
        now[0] += step_seconds
        outbox.add(7, events)
        outbox.end_step(idle=False)
    assert [len(update.events) for update in updates] == sizes
