"""Drives a scheduler by hand, and works out what it should have given."""

from collections import defaultdict

from ingle.engine.kv_cache.disk import DiskTier
from ingle.engine.kv_cache.prefix_cache import PrefixCache
from ingle.engine.kv_cache.ram import RamTier
from ingle.engine.media import lay_out
from ingle.engine.sampling.sampler import Sampler
from ingle.engine.scheduler import Scheduler
from ingle.engine.sequence import Ended, Generated, Sequence, SequenceSpec
from ingle.engine.tokens import pack
from ingle.errors import IngleError
from ingle.types import Sampling

GREEDY = Sampling(temperature=0)


def sequence(prompt, max_tokens=4, sampling=GREEDY, choice=0, **job):
    is_text = set(map(type, prompt)) == {int}
    tokens, spans = (pack(prompt), ()) if is_text else lay_out(prompt)
    sampler = Sampler(sampling, len(tokens), choice)
    return Sequence(SequenceSpec(tokens, max_tokens, sampler, spans=spans, **job))


def expected(script, job):
    """The reply with no batch, cache or draft."""
    tokens = pack(job.prompt)
    script = job.adapter.applied(script) if job.adapter else script
    for _ in range(job.max_tokens):
        tokens.append(job.sampler.pick(script(list(tokens)).copy(), tokens))
        if tokens[-1] in job.end_tokens:
            break
    return list(tokens[len(job.prompt) :])


class Engine:
    retains = False
    """Whether `run` leaves on a device what has ended. If not, tests see the same on a GPU."""

    def __init__(self, runner, *, key="key", ram=2**30, disk=None, disk_bytes=2**30, **scheduler):
        self.runner = runner
        self.ram = ram if isinstance(ram, RamTier) else RamTier(ram)
        self.disk = disk and DiskTier(disk, "model", disk_bytes)
        self.cache = PrefixCache(runner, key, self.ram, self.disk)
        self.scheduler = Scheduler(runner, self.cache, **scheduler)
        self.outcomes = defaultdict(list)

    def add(self, *sequences):
        for each in sequences:
            self.scheduler.add(each)

    def step(self):
        for each, outcome in self.scheduler.step():
            self.outcomes[each].append(outcome)

    def step_until(self, condition):
        for _ in range(20_000):
            if condition():
                return
            self.step()
        raise AssertionError("the scheduler makes no progress")

    def run(self, *sequences):
        """Add the sequences and finish all work. Gives their replies."""
        self.add(*sequences)
        self.step_until(lambda: not self.scheduler.busy)
        if self.runner.limits.on_device and not self.retains:
            self.scheduler.stop()
        if self.disk:
            assert self.disk.flush(30)
        return [self.reply(each) for each in sequences]

    def reply(self, each):
        return [o.token for o in self.outcomes[each] if isinstance(o, Generated)]

    def scores(self, each):
        return [o.score for o in self.outcomes[each] if isinstance(o, Generated)]

    def end(self, each):
        """The one reason or error with which the sequence ended."""
        (end,) = [o for o in self.outcomes[each] if isinstance(o, Ended | IngleError)]
        assert self.outcomes[each][-1] is end
        return end.reason if isinstance(end, Ended) else end
