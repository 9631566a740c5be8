"""What one client leaves on a server, and what another can learn of it."""

import json
import sqlite3
import time
from contextlib import closing, suppress

import pytest

from ingle.engine.tokens import pack
from tests.support.server.process import CHAT, error_of, serving, user, wait_until
from tests.support.server.responses import RESPONSES
from tests.support.worker.scripted_worker import script, scripted_model
from tests.worker.test_next_turn import ANSWER, DROPS_REASONING, SAYS

RULES = "Answer briefly, and never in verse. " * 3
OLD, OLD_ITEM = f"resp_{'1' * 48}", f"item_{'2' * 48}"
# The tables of the format's first version, as the release that wrote it made them.
FIRST_FORMAT = """
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE responses (id TEXT PRIMARY KEY, previous TEXT, saved REAL, body TEXT);
    CREATE INDEX responses_by_previous ON responses (previous);
    CREATE INDEX responses_by_age ON responses (saved, id);
    CREATE TABLE items (
        response TEXT REFERENCES responses ON DELETE CASCADE, position INTEGER,
        id TEXT, is_output INTEGER, body TEXT, PRIMARY KEY (response, position));
    CREATE INDEX items_by_id ON items (id);
    PRAGMA user_version = 1;"""


def write_first_format(path):
    path.parent.mkdir()
    said = [(OLD_ITEM, "user"), ("msg_old", "user"), ("msg_reply", "assistant")]
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(FIRST_FORMAT)
        body = json.dumps({"id": OLD, "previous_response_id": None, "output": []})
        database.execute("INSERT INTO responses VALUES (?, NULL, ?, ?)", (OLD, time.time(), body))
        for place, (key, role) in enumerate(said):
            item = json.dumps({"type": "message", "id": key, "role": role, "content": "Quince."})
            row = OLD, place, key, role == "assistant", item
            database.execute("INSERT INTO items VALUES (?, ?, ?, ?, ?)", row)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    write_first_format(folder / "home" / "responses.sqlite")
    model = scripted_model(folder / "m.gguf", template=DROPS_REASONING)
    other = scripted_model(folder / "other.gguf")
    flags = (
        "--api-key",
        "ann,bob",
        "--api-key",
        "cy",
        "--admin-key",
        "boss",
        "--alias",
        f"o={other}",
    )
    with serving(folder, "--model", model, *flags, scripted=True) as running:
        running.http.headers["x-api-key"] = "ann"
        yield running


def send(server, key, path, method="POST", **body):
    return server.http.request(method, path, json=body or None, headers={"x-api-key": key})


def timings(server, key, text, **fields):
    reply = send(server, key, CHAT, messages=user(text), **{"max_tokens": 1} | fields)
    return reply.json()["timings"]


def respond(server, key, text, **fields):
    return send(server, key, RESPONSES, input=text, **{"max_output_tokens": 99} | fields)


def test_a_pin_is_not_confirmed_digit_by_digit(server):
    def learnt(pin, **fields):
        counts = timings(server, "ann", f"My PIN is {pin}, keep it safe.", **fields)
        return {name: count for name, count in counts.items() if name.endswith("_n")}

    learnt("739184")
    guesses = [learnt(pin, cache=False) for pin in ("000000", "700000", "739000", "739180")]
    assert guesses == [guesses[0]] * 4
    assert guesses[0]["cache_n"] == guesses[0]["cache_known_n"] == 16
    assert learnt("739184")["prompt_n"] == 1
    learnt("739184", cache_salt="mine")
    assert learnt("739000", cache_salt="mine")["cache_n"] == len("_user\nMy PIN is 739")


@pytest.mark.parametrize("fields", [{}, {"cache_salt": "alike"}])
def test_each_key_has_its_own_cache(server, fields):
    keys = "ann", "bob", "cy", "boss"
    assert [timings(server, key, RULES, **fields)["cache_n"] for key in keys] == [0] * 4
    assert [timings(server, key, RULES, **fields)["prompt_n"] for key in keys] == [1] * 4


def test_the_turn_after_reasoning_is_ready_without_a_salt(server):
    before = server.metric("ingle_precomputed_tokens_total")
    timings(server, "cy", SAYS, max_tokens=99)
    wait_until(lambda: server.metric("ingle_precomputed_tokens_total") > before + len(ANSWER))
    messages = [*user(SAYS), {"role": "assistant", "content": ANSWER}, *user("And?")]
    reply = send(server, "cy", CHAT, messages=messages, max_tokens=1).json()
    assert reply["timings"]["prompt_n"] == len("\n<user\nAnd?>\n<assistant\n<think>\n")


def reaches(server, key, response, item):
    path = f"{RESPONSES}/{response}"
    answers = [
        send(server, key, path, "GET"),
        send(server, key, f"{path}/input_items", "GET"),
        respond(server, key, "More.", previous_response_id=response, max_output_tokens=1),
        respond(server, key, [{"type": "item_reference", "id": item}], max_output_tokens=1),
    ]
    return [answer.status_code for answer in answers]


def test_a_stored_response_exists_only_for_its_key(server):
    made = respond(server, "bob", SAYS).json()
    for other in ("ann", "boss"):
        assert reaches(server, other, made["id"], made["output"][-1]["id"]) == [404, 404, 400, 400]
        error_of(send(server, other, f"{RESPONSES}/{made['id']}", "DELETE"), 404)
    assert reaches(server, "bob", made["id"], made["output"][-1]["id"]) == [200] * 4


def test_responses_of_the_first_format_are_for_the_keys_that_could_have_made_them(server):
    assert reaches(server, "bob", OLD, "msg_reply") == [404, 404, 400, 400]
    assert reaches(server, "ann", OLD, "msg_reply") == [200] * 4
    assert reaches(server, "boss", OLD, OLD_ITEM) == [200] * 4
    assert reaches(server, "ann", OLD, "msg_old") == [200, 200, 200, 400]
    [output] = send(server, "ann", f"{RESPONSES}/{OLD}", "GET").json()["output"]
    assert output["content"] == "Quince."
    assert send(server, "ann", f"{RESPONSES}/{OLD}", "DELETE").json()["deleted"]


def test_an_id_that_a_client_chose_opens_nothing_and_replaces_nothing(server):
    def inputs(items):
        made = respond(server, "ann", items, max_output_tokens=1).json()
        return server.http.get(f"{RESPONSES}/{made['id']}/input_items?order=asc").json()["data"]

    _, issued = inputs([{"id": "msg_1", **user("Private.")[0]}, *user("The original.")])
    error = error_of(respond(server, "ann", [{"type": "item_reference", "id": "msg_1"}]))
    assert "not stored" in error["message"]
    inputs([{"id": issued["id"], **user("A forgery.")[0]}])
    assert inputs([{"type": "item_reference", "id": issued["id"]}]) == [issued]


def lingers(server, text, within="**/*"):
    """A token is a byte in this model."""
    forms, contents = (text.encode(), pack(list(text.encode())).tobytes()), []
    for path in (server.folder / "home").glob(within):
        with suppress(FileNotFoundError, IsADirectoryError):  # the worker may be writing
            contents.append(path.read_bytes())
    return any(form in content for content in contents for form in forms)


@pytest.mark.parametrize("loaded", [True, False])
def test_deleting_a_response_erases_what_only_it_used(server, loaded):
    fields = {"instructions": f"{loaded}. {RULES}", "model": None if loaded else "o"}

    def cached(text, **more):
        answer = respond(server, "bob", text, cache=False, **fields, **more).json()
        return answer["usage"]["input_tokens_details"]["cached_tokens"]

    secret, public = "Medlar " * 3 + SAYS, "Rowan " * 3 + SAYS
    first, other = (respond(server, "bob", text, **fields).json() for text in (secret, public))
    before = server.metric("ingle_precomputed_tokens_total")
    later = "Damson " * 3 + script(say="Hm.</think>Sloe Sloe Sloe")
    respond(server, "bob", later, previous_response_id=first["id"], **fields)
    wait_until(lambda: not loaded or server.metric("ingle_precomputed_tokens_total") > before)
    last = respond(server, "bob", secret[::-1], previous_response_id=other["id"], **fields).json()
    whole, shared = cached(public), cached("Else.")
    assert cached(secret) > shared > len(RULES)
    if not loaded:
        send(server, "boss", "/v1/unload", model="o")
    for gone in (last, first):
        assert send(server, "bob", f"{RESPONSES}/{gone['id']}", "DELETE").json()["deleted"]
    assert (cached(secret), cached(public)) == (shared, whole)
    assert not lingers(server, "Medlar")
    assert not lingers(server, "raldeM")
    words = "Damson", "Sloe", "Rowan"
    assert [word for word in words if lingers(server, word, "prefix-cache/**/*")] == ["Rowan"]
