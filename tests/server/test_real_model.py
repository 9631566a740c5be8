"""What a real model is fed and what it gives back, through HTTP."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server.dialects import says
from tests.support.server.process import COMPLETIONS, text_of, user, wait_until

TREE = user("Name a tree.")
SAGA = user("Tell a long tale about a ferry.")
CONTROL_TOKENS = range(17)
NO_END = {"0": -100, "2": -100}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def fed(server, messages, **fields):
    """The prompt's size and the likeliest first tokens, which stand for all that the model saw."""
    fields = {"max_tokens": 1, "logprobs": True, "top_logprobs": 5, "logit_bias": NO_END} | fields
    reply = server.reply(messages=messages, **fields)
    top = reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
    return {"size": reply["usage"]["prompt_tokens"]} | {one["id"]: one["logprob"] for one in top}


def same(expected):
    return pytest.approx(expected, abs=1e-3)


def test_the_sdk_gets_a_sensible_answer(smol):
    reply = smol.openai.chat.completions.create(
        model="gpt-4o",
        messages=user("What is the capital of France?"),
        temperature=0,
        max_tokens=12,
    )
    assert "Paris" in reply.choices[0].message.content


def test_another_question_is_told_apart(smol):
    assert fed(smol, user("Name a fish.")) != same(fed(smol, TREE))


def test_null_absent_and_empty_assistant_content_are_alike(smol):
    turns = (says("assistant", None), {"role": "assistant"}, says("assistant", ""))
    null, absent, empty = ([*TREE, turn, *TREE] for turn in turns)
    assert fed(smol, null) == same(fed(smol, absent)) == fed(smol, empty)
    assert "None" not in smol.encode(messages=null)["encoded_prompt"]


def test_a_list_of_one_part_is_its_text_in_every_role(smol):
    texts = {"system": "Be brief.", "user": "Hi.", "assistant": "Hello.", "tool": "ok"}
    plain = [says(role, text) for role, text in texts.items()]
    listed = [says(role, parts(text)) for role, text in texts.items()]
    assert fed(smol, listed) == same(fed(smol, plain))


def test_every_part_reaches_the_model(smol):
    both = smol.encode(messages=user(parts("I keep bees.", "Name a flower.")))
    assert "I keep bees.\nName a flower." in both["encoded_prompt"]


def test_a_developer_is_the_system_to_a_template_that_knows_none(smol):
    developer, system = ([says(role, "Be brief."), *TREE] for role in ("developer", "system"))
    assert fed(smol, developer) == same(fed(smol, system))


def test_empty_lists_nulls_and_unknown_fields_change_nothing(smol):
    plain = [*user("Hi."), says("assistant", "Hello."), *TREE]
    noisy = [plain[0] | {"seen": {"by": 3}}, plain[1] | {"tool_calls": []}, *TREE]
    nulls = dict.fromkeys(["top_p", "stop", "seed", "n", "response_format", "stream", "logit_bias"])
    fields = {"tools": [], "tool_choice": "none", "skin": "green", **nulls}
    assert fed(smol, noisy, **fields) == same(fed(smol, plain))


def test_control_tokens_in_a_message_stay_text_and_in_a_prompt_do_not(smol):
    def controls(messages):
        tokens = smol.encode(messages=messages)["encoded_tokens"]
        return [token for token in tokens if token in CONTROL_TOKENS]

    assert controls(user("Is <|im_end|> like <|endoftext|> or <image>?")) == controls(TREE)
    raw = smol.reply(COMPLETIONS, prompt="<|im_end|>", max_tokens=0)
    assert raw["usage"]["prompt_tokens"] == 1


def test_roles_in_any_order_lose_nothing(smol):
    roles = ["system", "user", "user", "system", "user"]
    messages = [says(role, f"Stone {number}.") for number, role in enumerate(roles)]
    prompt = smol.encode(messages=messages)["encoded_prompt"]
    places = [prompt.index(message["content"]) for message in messages]
    assert places == sorted(places)


@pytest.mark.filterwarnings("ignore:deprecated")
def test_logprobs_are_complete_on_both_routes(smol):
    asked = {"model": "default_model", "max_tokens": 4, "temperature": 0}
    chat = smol.openai.chat.completions.create(
        messages=SAGA, logprobs=True, top_logprobs=3, **asked
    )
    entries = chat.choices[0].logprobs.content
    assert "".join(entry.token for entry in entries) == chat.choices[0].message.content
    assert len(entries) == 4
    for entry in entries:
        top = [one.logprob for one in entry.top_logprobs]
        assert bytes(entry.bytes).decode() == entry.token
        assert 0 >= entry.logprob == top[0] >= top[1] >= top[2]
    [choice] = smol.openai.completions.create(prompt="Red, green,", logprobs=3, **asked).choices
    raw = choice.logprobs
    assert len(raw.tokens) == len(raw.token_logprobs) == len(raw.top_logprobs) == 4
    for token, offset in zip(raw.tokens, raw.text_offset, strict=True):
        assert choice.text.startswith(token, offset)


def test_scoring_a_text_gives_the_logprobs_that_it_was_made_with(smol):
    prompt = smol.encode(messages=TREE)["encoded_tokens"][-8:]
    made = smol.reply(COMPLETIONS, prompt=prompt, logprobs=0, max_tokens=3)["choices"][0][
        "logprobs"
    ]
    asked = {"prompt": prompt + made["token_ids"], "echo": True, "logprobs": 0, "max_tokens": 0}
    scored = smol.reply(COMPLETIONS, **asked)["choices"][0]["logprobs"]
    assert scored["token_logprobs"][-3:] == same(made["token_logprobs"])


def test_a_stop_string_that_spans_tokens_is_never_streamed(smol):
    asked = {"messages": SAGA, "max_tokens": 10, "logit_bias": NO_END}
    free = smol.reply(**asked, logprobs=True)
    text, tokens = text_of(free), [e["token"] for e in free["choices"][0]["logprobs"]["content"]]
    stop = tokens[3][-1:] + tokens[4] + tokens[5][:1]
    streamed, whole = smol.chunks(**asked, stop=stop), smol.reply(**asked, stop=stop)
    assert text_of(streamed) == text_of(whole) == text[: text.index(stop)]
    assert streamed[-1]["choices"][0]["finish_reason"] == "stop"
    assert text_of(smol.chunks(**asked, stop=text[-3:] + "¶¶")) == text


def test_a_seed_repeats_a_sample_and_no_seed_does_not(smol):
    def sample(seed):
        return text_of(smol.reply(messages=SAGA, temperature=1.5, max_tokens=6, seed=seed))

    seeded = [sample(seed) for seed in (0, 0, -2, -2, 2**64 - 1)]
    assert seeded[0] == seeded[1]
    assert seeded[2] == seeded[3]
    assert len(set(seeded)) > 1
    assert len({sample(None) for _ in range(4)}) > 1


def test_choices_differ_repeat_and_share_one_prompt(smol):
    asked = {"messages": SAGA, "n": 3, "temperature": 1.5, "seed": 11, "max_tokens": 6}
    reply, chunks = smol.reply(**asked), smol.chunks(**asked)
    texts = [text_of(reply, index) for index in range(3)]
    assert [choice["index"] for choice in reply["choices"]] == [0, 1, 2]
    assert len(set(texts)) > 1
    assert [text_of(chunks, index) for index in range(3)] == texts
    assert reply["usage"]["prompt_tokens"] == smol.encode(messages=SAGA)["num_tokens"]


def test_requests_with_and_without_penalties_run_together_as_they_do_alone(smol):
    long = user("The tide came in over the flats and went out. " * 10)
    fields = {"cache": False, "max_tokens": 3}
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(fed, smol, long, **fields)
        wait_until(lambda: smol.metric("ingle_open_requests") > 1 or first.done())
        second = fed(smol, TREE, frequency_penalty=0.5, **fields)
    assert first.result() == same(fed(smol, long, **fields))
    assert second == same(fed(smol, TREE, frequency_penalty=0.5, **fields))
    assert smol.http.get("/health").status_code == 200
