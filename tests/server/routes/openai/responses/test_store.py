"""Conversations that the server holds: over HTTP, and the store's own rules."""

import asyncio
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import openai
import pydantic
import pytest

from ingle.errors import InvalidRequest
from ingle.home import state_folder, state_path
from ingle.server.http import limits
from ingle.server.http.errors import NotStored
from ingle.server.http.keys import Client
from ingle.server.routes.openai.responses import store
from ingle.server.routes.openai.responses.items import new_id
from ingle.server.routes.openai.responses.store import FILE_NAME, ResponseStore, StoreError
from tests.support.server.process import error_of, serving, user
from tests.support.server.responses import RESPONSES, SET_LAMP, calling, post, respond, stream, told
from tests.support.worker.scripted_worker import script, scripted_model


def file_of(server):
    return server.folder / "home" / FILE_NAME


def after(server, response, text, **fields):
    return respond(server, previous_response_id=response["id"], input=text, store=True, **fields)


def test_a_continued_conversation_is_the_one_sent_whole(server):
    question = user(script(say=calling("set_lamp", state="on")))
    fields = {"tools": [SET_LAMP], "max_output_tokens": 99, "instructions": "Only this once."}
    first = respond(server, input=question, store=None, **fields)
    [call] = first["output"]
    rest = [{"type": "function_call_output", "call_id": call["call_id"], "output": script()}]
    second = after(server, first, rest)
    third = after(server, second, "More.")
    whole = [*question, call, *rest, *second["output"], *user("More.")]
    assert told(third) == told(respond(server, input=whole))
    by_reference = [{"type": "item_reference", "id": i["id"]} if "id" in i else i for i in whole]
    assert told(third) == told(respond(server, input=by_reference))
    cached = third["usage"]["input_tokens_details"]["cached_tokens"]
    assert cached >= second["usage"]["total_tokens"] - 1


def test_a_response_is_fetched_as_it_was_sent(server):
    sent = stream(server, input="Hi", store=True)[-1]["response"]
    assert server.http.get(f"{RESPONSES}/{sent['id']}").json() == sent
    assert error_of(server.http.get(f"{RESPONSES}/{sent['id']}?stream=true"))["param"] == "stream"


def test_input_items_come_in_pages(server):
    first = respond(server, input=[*user("a"), *user("b")], store=True)
    last = after(server, first, "c")
    listed = server.openai.responses.input_items.list
    texts = [item.content[0].text for item in listed(last["id"], order="asc", limit=3)]
    assert texts == ["a", "b", told(first)[0][1], "c"]
    assert [item.content[0].text for item in listed(last["id"], limit=1)] == texts[::-1]
    for query in ("limit=0", "limit=x", "order=up", "after=x"):
        error_of(server.http.get(f"{RESPONSES}/{last['id']}/input_items?{query}"))


def test_listed_texts_have_the_shapes_that_the_sdk_requires(server):
    kinds = [("assistant", "output_text"), ("assistant", "text"), ("user", "text")]
    given = [{"role": role, "content": [{"type": kind, "text": "a"}]} for role, kind in kinds]
    response = respond(server, input=given, store=True)
    items = server.http.get(f"{RESPONSES}/{response['id']}/input_items?order=asc").json()["data"]
    read = map(pydantic.TypeAdapter(openai.types.responses.ResponseItem).validate_python, items)
    assert [item.content[0].type for item in read] == ["output_text", "output_text", "input_text"]


def test_deleting_erases_and_nothing_goes_on_without_its_start(server):
    first = respond(server, input="Marker quince.", store=True)
    second = after(server, first, "More.")
    assert b"quince" in file_of(server).read_bytes()
    server.openai.responses.delete(first["id"])
    assert b"quince" not in file_of(server).read_bytes()
    for ask in (server.openai.responses.retrieve, server.openai.responses.delete):
        with pytest.raises(openai.NotFoundError):
            ask(first["id"])
    assert server.openai.responses.retrieve(second["id"]).previous_response_id == first["id"]
    error = error_of(post(server, previous_response_id=second["id"], input="More."))
    assert (error["code"], first["id"] in error["message"]) == ("previous_response_not_found", True)


def reused(server, **fields):
    return respond(server, cache=False, **fields)["usage"]["input_tokens_details"]["cached_tokens"]


def abort(server, **fields):
    """Hangs up after the first delta, and gives the response's id."""
    body = {"stream": True, "max_output_tokens": 400, **fields}
    with server.http.stream("POST", RESPONSES, json=body) as answer:
        lines = answer.iter_lines()
        key = next(line for line in lines if "resp_" in line).split('"id":"')[1].split('"')[0]
        next(line for line in lines if "output_text.delta" in line)
        assert server.http.delete(f"{RESPONSES}/{key}").status_code == 404  # while it runs
    return key


@pytest.mark.parametrize("deleted", [("try",), ("retry",), ("retry", "try")])
def test_an_aborted_try_serves_its_retry_and_can_be_erased(server, deleted):
    fields = {"input": script(step_seconds=0.01, say="la " * 200), "cache_salt": str(deleted)}
    keys = {"try": abort(server, **fields)}
    if "retry" in deleted:
        retry = respond(server, store=True, **fields)
        usage, keys["retry"] = retry["usage"], retry["id"]
        assert usage["input_tokens_details"]["cached_tokens"] == usage["input_tokens"] - 1
    else:
        assert reused(server, **fields)
    error_of(server.http.get(f"{RESPONSES}/{keys['try']}"), 404)
    error_of(post(server, previous_response_id=keys["try"], input="More."))
    for which in deleted:
        server.openai.responses.delete(keys[which])
        assert reused(server, **fields) == 0


def test_a_delete_takes_only_its_clients_tries_that_are_over():
    async def run():
        responses, ann, bob = ResponseStore(), Client("ann"), Client("bob")
        for key, client in (("first", ann), ("second", ann), ("bobs", bob)):
            async with responses.attempt(key, client):
                pass
        with pytest.raises(NotStored):
            await responses.cache_tags("bobs", ann)
        async with responses.attempt("running", ann):
            assert set(await responses.cache_tags("first", ann)) == {"first", "second"}
        await responses.delete("first", ["first", "second"], ann)
        assert set(await responses.cache_tags("running", ann)) == {"running"}

    asyncio.run(run())


@pytest.mark.parametrize("way", ["previous_response_id", "item_reference"])
def test_an_unstored_request_keeps_no_deleted_text_in_the_cache(server, way):
    first = respond(server, input="Marker damson.", store=True, cache_salt=way)
    items = server.http.get(f"{RESPONSES}/{first['id']}/input_items").json()["data"]
    if way == "item_reference":
        fields = {"input": [{"type": way, "id": item["id"]} for item in items] + user("More.")}
    else:
        fields = {"input": "More.", way: first["id"]}
    respond(server, cache_salt=way, **fields)
    assert reused(server, input="Marker damson.", cache_salt=way)
    server.openai.responses.delete(first["id"])
    assert reused(server, input="Marker damson.", cache_salt=way) == 0


@pytest.mark.parametrize("fields", [{"store": False}, {"store": None, "cache": False}])
def test_what_is_not_to_be_kept_is_not(server, fields):
    respond(server, input="Hi", store=True)
    response = respond(server, input="Marker medlar.", **fields)
    assert response["store"] is False
    error_of(server.http.get(f"{RESPONSES}/{response['id']}"), 404)
    assert b"medlar" not in file_of(server).read_bytes()


def test_a_completed_response_outlives_kill_and_is_shared_by_servers(server, tmp_path):
    (tmp_path / "home").symlink_to(server.folder / "home")
    with serving(tmp_path, "--model", scripted_model(tmp_path / "m.gguf"), scripted=True) as other:
        with ThreadPoolExecutor(8) as threads:
            made = threads.map(lambda at: respond(at, input="Hi", store=True), [server, other] * 8)
            for response in made:
                assert other.http.get(f"{RESPONSES}/{response['id']}").json() == response
        answer = other.begin(RESPONSES, input=script(say="Ely"), stream=True).getresponse()
        key = next(line for line in answer if b"resp_" in line).split(b'"id":"')[1].split(b'"')[0]
        next(line for line in answer if line == b"event: response.completed\n")
        other.process.kill()
    assert server.openai.responses.retrieve(key.decode()).output_text == "Ely"
    assert stat.S_IMODE(file_of(server).stat().st_mode) == 0o600


def test_a_damaged_file_fails_before_any_work_and_only_what_needs_it(server):
    respond(server, input="Hi", store=True)
    sound = file_of(server).read_bytes()
    file_of(server).write_bytes(b"Not a database. " * 100)
    try:
        error = error_of(post(server, input="Hi", store=True, stream=True), 500)
        assert FILE_NAME in error["message"]
        assert respond(server, input="Hi")["output"]
        assert file_of(server).read_bytes() == b"Not a database. " * 100
    finally:
        file_of(server).write_bytes(sound)


def save(key, previous=None, size=10, owner=""):
    response = {"id": key, "previous_response_id": previous, "output": []}
    asyncio.run(ResponseStore().save(response, [{"id": key, "text": "x" * size}], Client(owner)))


def conversation(key):
    return [item["id"] for item in asyncio.run(ResponseStore().conversation(key, Client()))]


def assert_gone(key):
    with pytest.raises(NotStored):
        asyncio.run(ResponseStore().response(key, Client()))


def test_a_conversation_expires_only_from_its_end(monkeypatch):
    def on_day(day):
        monkeypatch.setattr(store.time, "time", lambda: day * 86400)

    on_day(0)
    save("start")
    save("dead end", "start")
    on_day(29)
    save("next", "start")
    on_day(58)
    assert conversation("next") == ["start", "next"]
    assert_gone("dead end")
    on_day(60)
    assert_gone("start")


def test_the_oldest_conversations_make_room(monkeypatch):
    monkeypatch.setattr(store, "KEEP_BYTES", 400_000)
    for key, previous in (("start", None), ("old", None), ("newer", None), ("next", "start")):
        save(key, previous, size=100_000)
    assert state_path(FILE_NAME).stat().st_size <= 400_000
    assert_gone("old")
    assert (conversation("newer"), conversation("next")) == (["newer"], ["start", "next"])


def test_a_client_that_stores_much_pushes_out_only_its_own(monkeypatch):
    monkeypatch.setattr(store, "KEEP_BYTES", 400_000)
    save("modest", size=100_000)
    for number in range(6):
        save(str(number), size=100_000, owner="greedy")
    assert conversation("modest") == ["modest"]
    assert state_path(FILE_NAME).stat().st_size <= 400_000


def test_no_deleted_text_stays_in_the_files_free_space():
    def text(number):
        return f"<{number}>" * (1 + number**3 % 2000)

    async def fill_and_thin():
        responses = ResponseStore()
        for number in range(40):
            response = {"id": str(number), "previous_response_id": None, "output": []}
            await responses.save(response, [{"id": "a", "text": text(number)}], Client())
        for number in range(0, 40, 2):
            await responses.delete(str(number), [], Client())

    asyncio.run(fill_and_thin())
    left = b"".join(path.read_bytes() for path in state_path().iterdir())
    assert [n for n in range(40) if b"<%d>" % n in left] == list(range(1, 40, 2))


def test_a_chain_is_stored_once_and_is_bounded(monkeypatch):
    for turn in range(20):
        save(str(turn), str(turn - 1) if turn else None, size=50_000)
    assert len(conversation("19")) == 20
    assert state_path(FILE_NAME).stat().st_size < 1.2 * 20 * 50_000
    monkeypatch.setattr(limits, "BODY_BYTES", 500_000)
    with pytest.raises(InvalidRequest, match="new conversation"):
        conversation("19")
    save(issued := new_id("item"), size=50_000)
    with pytest.raises(InvalidRequest, match="new conversation"):
        asyncio.run(ResponseStore().items([issued] * 20, Client()))


def test_stored_items_count_against_the_limit_on_values(monkeypatch):
    save("start")
    monkeypatch.setattr(limits, "JSON_VALUES", 1)
    with pytest.raises(InvalidRequest, match="new conversation"):
        conversation("start")


def test_a_newer_file_is_refused_and_left_alone():
    path = state_folder() / FILE_NAME
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 3")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="newer Ingle"):
        save("any")
    assert path.read_bytes() == before
