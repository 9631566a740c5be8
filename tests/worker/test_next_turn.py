"""A chat's next prompt is computed while the model is idle. A token is a byte in these models."""

import re
import time
from itertools import count

import pytest

from ingle.types import Chat, Message, Request
from ingle.worker import next_turn
from ingle.worker.next_turn import ChatTurn, NextTurns
from tests.support.backends.models import tiny_gguf
from tests.support.engine.driver import Engine, sequence
from tests.support.engine.scripted_runner import ScriptedRunner, hashed_logits
from tests.support.images import plain, showing
from tests.support.server.process import serving, user, wait_until
from tests.support.worker.scripted_worker import script, scripted_model

# As Qwen's: only the replies since the user's last message keep their reasoning.
DROPS_REASONING = (
    "{% for tool in tools or [] %}{{ tool | tojson }}\n{% endfor %}"
    "{% for m in messages %}"
    "<|im_start|>{{ m.role }}\n"
    "{% if m.role == 'assistant' and 'user' not in messages[loop.index:] | map(attribute='role') %}"
    "<think>\n{{ m.reasoning_content }}</think>"
    "{% endif %}{{ m.content }}"
    "{% for call in m.tool_calls %}"
    "<tool_call>\n{{ call.function | tojson }}\n</tool_call>{% endfor %}"
    "<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n<think>\n{% endif %}"
)
ANSWER = "The tide turns at noon, and again near midnight."
SAYS = script(say=f"Let me see.</think>{ANSWER}")
CALL = '<tool_call>\n{"name": "tide", "arguments": {"port": "Oban"}}\n</tool_call>'
PORT = {"type": "object", "properties": {"port": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "tide", "parameters": PORT}}]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scripted")
    markers = ("<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>")
    model = scripted_model(folder / "m", template=DROPS_REASONING, markers=markers, vision=True)
    with serving(folder, "--model", model, "--context", 2048, scripted=True) as running:
        yield running


class Talk:
    def __init__(self, server, salt, **fields):
        self.server, self.messages = server, []
        self.fields = {"cache_salt": salt, "max_tokens": 400} | fields

    @property
    def precomputed(self):
        return self.server.metric("ingle_precomputed_tokens_total") - self._before

    def mark(self):
        self._before = self.server.metric("ingle_precomputed_tokens_total")

    def say(self, message, *, with_reasoning=False, **fields):
        """Gives how many of the prompt's tokens were computed, but for those of the message."""
        self.messages.append(message)
        fields = self.fields | fields
        self.mark()
        reply = self.server.reply(messages=self.messages, **fields)
        self.last = reply["choices"][0]["message"]
        kept = ("role", "content", "tool_calls", *(["reasoning_content"] * with_reasoning))
        self.messages.append({key: self.last[key] for key in kept if self.last.get(key)})
        framed = f"\n<{message['role']}\n{message['content']}>\n<assistant\n<think>\n"
        return reply["timings"]["prompt_n"] - len(framed)

    def ask(self, text, **fields):
        return self.say(user(text)[0], **fields)

    def answer_call(self, text, **fields):
        call = self.last["tool_calls"][0]["id"]
        return self.say({"role": "tool", "tool_call_id": call, "content": text}, **fields)

    def wait(self):
        wait_until(lambda: self.precomputed and not self.server.metric("ingle_context_used"))

    def assert_nothing_is_precomputed(self):
        time.sleep(0.4)
        assert self.precomputed == 0


@pytest.mark.parametrize("with_reasoning", [False, True])
def test_after_reasoning_the_next_turn_computes_only_its_message(server, with_reasoning):
    talk = Talk(server, f"plain {with_reasoning}")
    talk.ask(SAYS, with_reasoning=with_reasoning)
    for _ in range(2):
        talk.wait()
        assert talk.precomputed == len(ANSWER) + 1
        assert talk.ask("And?", with_reasoning=with_reasoning) == 0
    talk.wait()


def test_it_is_counted_apart_and_kept_under_the_requests_salt(server):
    talk, names = Talk(server, "counted"), ("prompt_tokens_computed", "prompt_tokens_reused")
    before = [server.metric(f"ingle_{name}_total") for name in names]
    talk.ask(SAYS)
    talk.wait()
    prompt = len(server.encode(messages=talk.messages[:1])["encoded_tokens"])
    after = [server.metric(f"ingle_{name}_total") for name in names]
    assert after == [before[0] + prompt, before[1]]
    assert talk.ask("And?", cache_salt="", cache=False) > len(SAYS) + len(ANSWER)


def test_a_tool_loop_is_rendered_anew_only_after_its_answer(server):
    talk = Talk(server, "loop", tools=TOOLS)
    talk.ask(script(say=f"I need the table.</think>{CALL}"), with_reasoning=True)
    talk.assert_nothing_is_precomputed()
    assert talk.answer_call(SAYS, with_reasoning=True) == 1  # the end token was never computed
    talk.wait()
    assert talk.precomputed > len(SAYS) + len(ANSWER)
    assert talk.ask("And?", cache=False) == 0


def test_a_client_that_keeps_no_reasoning_has_its_calls_rendered_without(server):
    talk = Talk(server, "forgetful", tools=TOOLS)
    talk.ask(SAYS)
    talk.wait()
    talk.ask(script(say=f"I need the table.</think>{CALL}"))
    talk.wait()
    assert talk.answer_call(SAYS, cache=False) == 0


def test_the_prefilled_start_of_a_reply_is_part_of_it(server):
    talk = Talk(server, "")
    talk.mark()
    begun = {"role": "assistant", "content": "High water"}
    talk.messages = [*user(script(say=" is at noon today.")), begun]
    server.reply("/v1/messages", model="m", messages=talk.messages, max_tokens=99)
    talk.wait()
    begun["content"] = "High water is at noon today."
    assert talk.ask("And?", cache=False) == 0


def test_and_so_is_an_image_in_a_tool_loop_that_is_rendered_anew(server):
    talk = Talk(server, "image", tools=TOOLS)
    talk.say(showing(plain("red"), script(say=f"Hm.</think>{CALL}")), with_reasoning=True)
    talk.answer_call(showing(plain("blue"), SAYS)["content"], with_reasoning=True)
    talk.wait()
    assert talk.ask("And?", cache=False) == 0


@pytest.mark.parametrize("fields", [{"cache": False}, {"n": 2}], ids=str)
def test_nothing_is_precomputed_for(server, fields):
    talk = Talk(server, str(fields), **fields)
    talk.ask(SAYS)
    talk.assert_nothing_is_precomputed()


def test_nor_after_a_failed_or_cancelled_reply_or_one_that_fills_the_context(server):
    talk, say = Talk(server, "unfinished"), "Hm.</think>" + ANSWER * 9
    talk.ask("." * 1250 + script(say=say), max_tokens=None)
    assert ANSWER in talk.last["content"]
    talk.assert_nothing_is_precomputed()
    failing = user(script(say=say, fail_after=50))
    assert server.post(messages=failing, max_tokens=99).status_code == 500
    connection = server.begin(messages=user(script(say=say, step_seconds=0.02)), stream=True)
    next(line for line in connection.getresponse() if re.search(rb'"content": ?"\w', line))
    connection.close()
    wait_until(lambda: not server.metric("ingle_running"))
    talk.assert_nothing_is_precomputed()


class Idle:
    """Drives `NextTurns` by hand, for a chat whose next prompt has 100 tokens more."""

    def __init__(self, monkeypatch, **options):
        monkeypatch.setattr(next_turn, "_QUIET_SECONDS", 0)
        self.engine = Engine(ScriptedRunner(hashed_logits(9), needs_checkpoints=True), **options)
        self.turns = NextTurns(self.engine.scheduler, self._foresee, lambda: None)
        self.foreseen = []

    def _foresee(self, turn):
        self.foreseen.append(turn)
        return sequence([*turn.job.prompt, *[99] * 100], 0, background=True).job

    def finish(self, *texts):
        asked = sequence([ord(texts[0])] * 40 * len(texts))
        self.engine.run(asked)
        chat = Chat(tuple(Message("user", text) for text in texts))
        self.turns.add(turn := ChatTurn(Request(chat), chat, asked.job))
        return turn

    def begin(self):
        wait_until(lambda: self.turns.advance() or self.engine.scheduler.busy)

    @property
    def precomputed(self):
        return self.engine.scheduler.stats().precomputed_tokens


def test_it_takes_short_steps_gives_way_and_later_goes_on_from_there(monkeypatch):
    ticks = count()
    idle = Idle(monkeypatch, clock=lambda: next(ticks))
    idle.finish("a")
    idle.begin()
    idle.engine.step_until(lambda: idle.precomputed > 30)
    assert idle.engine.scheduler.stats().running == 0
    assert idle.precomputed < 40
    done = idle.precomputed
    idle.turns.give_way()
    idle.engine.run(sequence([5] * 20))
    assert idle.precomputed == done
    idle.begin()
    idle.engine.run()
    assert (idle.precomputed, len(idle.foreseen)) == (101, 1)


def test_the_latest_chat_comes_first_and_a_turn_that_has_had_its_sequel_is_left_out(monkeypatch):
    idle = Idle(monkeypatch)
    _, other, sequel = idle.finish("a"), idle.finish("b"), idle.finish("a", "more")
    for _ in range(2):
        idle.begin()
        idle.engine.run()
    assert idle.turns.advance() is None
    assert idle.foreseen == [sequel, other]


def test_it_waits_for_a_quiet_spell_so_that_a_loop_of_requests_never_meets_it(monkeypatch):
    idle = Idle(monkeypatch)
    monkeypatch.setattr(next_turn, "_QUIET_SECONDS", 60)
    idle.finish("a")
    assert idle.turns.advance() > 30
    assert not idle.foreseen


def test_nothing_is_computed_that_the_cache_would_not_keep(monkeypatch):
    idle = Idle(monkeypatch, ram=0)
    idle.finish("a")
    wait_until(lambda: idle.turns.advance() or idle.foreseen)
    time.sleep(0.1)
    assert (idle.turns.advance(), idle.engine.scheduler.busy) == (None, False)


@pytest.mark.parametrize(
    "kind", ["lfm2", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("llama", "gemma3"))]
)
def test_a_real_models_next_turn_is_ready_and_right(kind, tmp_path):
    flags = "--model", tiny_gguf(tmp_path / kind, kind), "--chat-template", DROPS_REASONING
    letters = {str(3 + byte): 100 for byte in b"abcdfgklmpquvwxyz"}
    fields = {"thinking_budget": 8, "max_tokens": 200, "logit_bias": letters}
    with serving(tmp_path, *flags, "--threads", 1) as server:
        talk = Talk(server, "", **fields)
        talk.ask("Why?")
        for _ in range(2):
            assert talk.last["reasoning_content"] and len(talk.last["content"]) > 50
            talk.wait()
            assert talk.ask("Why?") <= 0
        asked = {"messages": talk.messages[:-1], **fields}
        cold = server.reply(**asked, cache_salt="cold", cache=False)
        assert cold["choices"][0]["message"] == talk.last
