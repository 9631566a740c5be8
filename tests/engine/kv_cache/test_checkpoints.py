"""What chats cost on hybrid and sliding-window models, in tokens and bytes.

The real scheduler and cache run over a scripted runner. All sizes, the budgets too, are a 1,024th
of the real ones, so a KiB here stands for a MiB.
"""

import random
from dataclasses import dataclass, replace

import pytest

from ingle.engine.kv_cache.entry import is_block
from ingle.engine.sampling.masks import only
from ingle.engine.tokens import common_prefix, pack
from ingle.settings import ModelOptions, Settings
from ingle.stored_files import files_in
from ingle.worker.cache_memory import ram_tier
from tests.support.backends.planning import Desk, mac
from tests.support.engine.driver import Engine, sequence
from tests.support.engine.sized_runner import SizedRunner, SpareMemory

MIB, GIB = 2**10, 2**20
DISK = Settings().disk_cache_bytes // 2**10
END, START, SYSTEM, USER, ASSISTANT, THINK, WORD = range(7)
WITHOUT_SALT = {"message_ends": frozenset({END})}  # as most requests come


@dataclass(frozen=True)
class Shape:
    token_bytes: int
    checkpoint_bytes: int
    window: int
    spare: float
    """GiB of RAM that the model's memory plan leaves, on a machine that suits it."""


SHAPES = {
    "qwen3.5-4b": Shape(32, 50 * MIB, 1, 3),  # on a 16 GB laptop
    "gemma-4-e4b": Shape(16, 20 * MIB, 512, 2),  # likewise
    "gemma-4-26b": Shape(20, 200 * MIB, 1024, 4.5),  # on a CPU with 32 GB
    "gemma-4-31b": Shape(80, 800 * MIB, 1024, 14.7),  # on a Mac with 64 GB
}
QWEN, GEMMA = SHAPES["qwen3.5-4b"], SHAPES["gemma-4-31b"]
BOTH = pytest.mark.parametrize("shape", [QWEN, GEMMA], ids=["qwen", "gemma"])


def start(shape, disk=None, disk_bytes=DISK, ram=None):
    runner = SizedRunner(shape.token_bytes, shape.checkpoint_bytes, shape.window)
    ram = ram or ram_tier(ModelOptions(), SpareMemory(int(shape.spare * GIB)))
    return Engine(runner, ram=ram, disk=disk, disk_bytes=disk_bytes)


def restart(engine, shape, disk, *, killed=False, **options):
    if not killed:
        engine.cache.flush(30)
    return start(shape, disk, **options)


def words(count, seed):
    return random.Random(repr(seed)).choices(range(100, 1000), k=count)


def message(role, text):
    return [START, role, *text, END]


class Dictation:
    """A guide under which a reply takes two steps: its first and last tokens are sampled."""

    def __init__(self, tokens):
        self.left = list(tokens)

    def mask(self):
        return only(self.left[:1])

    def forced(self):
        return [] if self.left[0] < 8 else self.left[:-1]

    def advance(self, token):
        self.left.pop(0)


def ends(tokens):
    places = [place for place, token in enumerate(tokens, 1) if token == END]
    return (*places[:1], *places[-2:])


def ask(engine, history, answer=(), thought=(), **job):
    """Gives the number of the prompt's tokens that were computed."""
    prompt, reply = [*history, START, ASSISTANT], [THINK if thought else WORD, *thought, *answer]
    constraint, end = Dictation([*reply, END]), frozenset({END})
    job = WITHOUT_SALT | job
    each = sequence(
        prompt, 9999, constraint=constraint, end_tokens=end, boundaries=ends(prompt), **job
    )
    assert engine.run(each) == [[*reply, END]]
    return len(prompt) - each.reuse.reused


class Chat:
    """With `thinks`, its history lacks each reply's start. With `idles`, there is time for that."""

    def __init__(self, name, system=(), *, thinks=False, idles=False):
        self.name, self.thinks, self.idles = name, thinks, idles
        self.history = message(SYSTEM, system) if system else []
        self.seen = list(self.history)
        self.computed = self.unseen = 0

    def turn(self, engine, question=60, answer=140, **job):
        seed = self.name, len(self.history)
        self.history += message(USER, words(question, (seed, "question")))
        self.unseen += len(self.history) + 2 - common_prefix(pack(self.seen), pack(self.history))
        text, thought = words(answer, seed), words(100 * self.thinks, (seed, "thought"))
        computed = ask(engine, self.history, text, thought, **job)
        self.computed += computed
        self.seen = [*self.history, START, ASSISTANT, *([] if self.thinks else [WORD, *text])]
        self.history += message(ASSISTANT, [WORD, *text])
        if self.idles:
            expected = sequence(self.history, 0, background=True, **WITHOUT_SALT)
            engine.run(expected)
            self.computed += len(self.history) - expected.reuse.reused
            self.unseen += len(self.history) - len(self.seen)
            self.seen = list(self.history)
        return computed


def checkpoints_in(engine):
    return engine.ram.best_checkpoints(1000)


HISTORIES = {"as generated": {}, "rendered anew": {"thinks": True}}
HISTORIES["rendered anew while idle"] = {"thinks": True, "idles": True}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("model", "computer", "history"),
    [
        ("qwen3.5-4b", mac(8, 4.5), "as generated"),
        slow("qwen3.5-4b", mac(8, 4.5), "rendered anew"),
        slow("qwen3.5-4b", mac(8, 4.5), "rendered anew while idle"),
        slow("gemma-4-e4b", None, "as generated"),
        slow("gemma-4-26b", mac(32, 12), "as generated"),
        *(slow("gemma-4-31b", mac(48, 20), history) for history in HISTORIES),
    ],
)
def test_eight_chats_of_thirty_turns_compute_little_twice(
    model, computer, history, tmp_path, monkeypatch
):
    """With what the real planner leaves on a machine that just holds the model."""
    shape = SHAPES[model]
    if computer:
        desk = Desk(tmp_path, monkeypatch).use(computer)
        layout = desk.plan(model, sees=True).layout
        checkpoint = desk.planner.footprint.checkpoint(layout)
        assert shape.checkpoint_bytes == pytest.approx(checkpoint / 2**10, rel=0.01)
        shape = replace(shape, spare=desk.budget.free().host / 2**30)
    engine, system = start(shape, tmp_path / "cache"), words(600, "system")
    chats = [Chat(name, system, **HISTORIES[history]) for name in range(8)]
    for _ in range(30):
        for chat in chats:
            chat.turn(engine)
    unseen = len(system) + sum(chat.unseen for chat in chats)
    assert sum(chat.computed for chat in chats) <= 1.1 * unseen


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("model", SHAPES)
def test_a_prompt_of_20000_tokens_outlasts_a_restart(model, killed, tmp_path):
    shape, document = SHAPES[model], words(20_000, "document")
    first, other = (message(USER, document + words(30, question)) for question in "ab")
    engine = start(shape, tmp_path)
    ask(engine, first, words(50, "answer"))
    engine = restart(engine, shape, tmp_path, killed=killed)
    assert ask(engine, first, keep=False) <= (300 if killed else 2)
    assert ask(engine, other) <= 300


@BOTH
def test_a_long_system_prompt_outlasts_its_chat_and_a_kill(shape, tmp_path):
    engine, system = start(shape, tmp_path), words(12_000, "system")
    chat = Chat("first", system)
    for _ in range(5):
        chat.turn(engine)
    assert Chat("second", system).turn(engine) == 65
    assert Chat("third", system).turn(restart(engine, shape, tmp_path, killed=True)) == 65


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize(("room", "settling"), [(9.2, 1), (6.8, 2)])
def test_four_chats_hit_with_room_for_few_checkpoints_and_no_disk(room, settling, history):
    """Where there is no room for two each, the second turn may miss the first."""
    engine = start(QWEN, ram=int(room * QWEN.checkpoint_bytes))
    chats = [Chat(name, **HISTORIES[history]) for name in range(4)]
    turns = [[chat.turn(engine, 20, 8) for chat in chats] for _ in range(6)]
    assert max(map(max, turns[settling:])) <= 25 + 12  # the new message, and the last reply


@pytest.mark.parametrize("killed", [False, True])
def test_short_turns_leave_the_write_allowance_to_a_document(killed, tmp_path):
    engine, chat = start(QWEN, tmp_path, 2 * GIB), Chat("chat")
    for _ in range(32):
        chat.turn(engine, 20, 10)
    document = message(USER, words(1000, "document"))
    ask(engine, document)
    engine = restart(engine, QWEN, tmp_path, killed=killed, disk_bytes=2 * GIB)
    assert ask(engine, document) == 2
    assert chat.turn(engine, 20) <= (len(chat.history) / 2 if killed else 26)


@pytest.mark.parametrize("history", HISTORIES)
def test_a_chat_keeps_few_checkpoints_however_much_room_there_is(history, tmp_path):
    engine = start(QWEN, tmp_path, ram=100 * GIB)
    chat = Chat("chat", **HISTORIES[history])
    for _ in range(30):
        chat.turn(engine, 30, 60)
    # For the next turn, for another reply, for an edit, and the reply as it was generated.
    assert len(checkpoints_in(engine)) <= 4
    assert sum(not is_block(file.path[-40:]) for file in files_in(tmp_path)) <= 3


def test_a_long_chat_keeps_checkpoints_that_are_spaced_by_their_size():
    engine, chat = start(QWEN, ram=100 * GIB), Chat("chat")
    for _ in range(25):
        chat.turn(engine, 200, 200)
    spaced = sorted(int(name.partition("-")[2]) for name in checkpoints_in(engine))[:-3]
    assert [place // 3200 for place in spaced] == [1, 2]
    assert ask(engine, chat.history[:7500] + message(USER, words(5, "edit"))) < 3200


@BOTH
@pytest.mark.parametrize("history", HISTORIES)
def test_another_reply_and_an_edit_of_the_last_message_hit(shape, history):
    engine, chat = start(shape), Chat("chat", words(100, "system"), **HISTORIES[history])
    for _ in range(4):
        earlier = list(chat.history)
        chat.turn(engine)
    assert ask(engine, chat.history[: len(earlier) + 63], words(50, "another")) == 2
    assert ask(engine, earlier + message(USER, words(20, "edit"))) <= 26
    assert chat.turn(engine) <= 66 + 144 * (history == "rendered anew")


@BOTH
@pytest.mark.parametrize("question", [3, 60])
def test_a_tool_loop_that_is_rendered_anew_goes_back_only_to_its_question(shape, question):
    engine, chat = start(shape), Chat("chat", words(100, "system"))
    for _ in range(3):
        chat.turn(engine)
    chat.turn(engine, question)
    asked = chat.history[:-144]
    for _ in range(12):
        assert chat.turn(engine, in_tool_loop=True) == 66
    assert len(checkpoints_in(engine)) <= 5
    assert ask(engine, asked + message(ASSISTANT, words(50, "without reasoning"))) == 55


@pytest.mark.parametrize("idles", [False, True])
def test_tool_loops_that_were_rendered_anew_leave_no_checkpoints_behind(idles):
    engine, chat = start(QWEN, ram=100 * GIB), Chat("chat", words(100, "system"))
    for number in range(8):
        chat.turn(engine)
        asked = chat.history[:-144]
        for _ in range(2):
            chat.turn(engine, in_tool_loop=True)
        chat.history = asked + message(ASSISTANT, words(50, number))
        if idles:
            engine.run(sequence(chat.history, 0, background=True, **WITHOUT_SALT))
    assert chat.turn(engine) == 65 + 53 * (not idles)
    assert len(checkpoints_in(engine)) <= 4


def test_checkpoints_that_ram_cannot_hold_go_to_disk(tmp_path):
    engine = start(QWEN, tmp_path, ram=4 * QWEN.checkpoint_bytes)
    chats = [Chat(name) for name in range(8)]
    for _ in range(6):
        computed = [chat.turn(engine) for chat in chats]
    assert computed == [66] * 8


def test_a_bulk_job_keeps_its_system_prompt_in_ram_and_writes_little(tmp_path):
    engine, system = start(QWEN, tmp_path), message(SYSTEM, words(2000, "system"))
    ask(engine, system + message(USER, words(100, "first")))
    for row in range(100):
        prompt = [*system, *message(USER, words(100, row)), START]
        each = sequence(prompt, 1, boundaries=(2003,), **WITHOUT_SALT)
        engine.run(each)
        assert (each.reuse.ram, each.reuse.disk) == (2003, 0)
    assert sum(file.size for file in files_in(tmp_path)) < DISK / 16
