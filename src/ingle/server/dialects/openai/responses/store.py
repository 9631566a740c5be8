"""Stored responses, in one SQLite file that several servers may share.

A response holds only its own items and names the one before it, so a conversation is stored
once. Only a response that nothing continues can expire, so no conversation loses its start.
"""

import asyncio
import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeAlias, TypeVar

from ingle.errors import IngleError, InvalidRequest
from ingle.home import state_folder, state_path
from ingle.server import limits
from ingle.server.body import parse_json
from ingle.server.refusals import NotStored

Json: TypeAlias = dict[str, Any]
T = TypeVar("T")

FILE_NAME = "responses.sqlite"
KEEP_SECONDS = 30 * 24 * 3600
KEEP_BYTES = 2**30

_VERSION = 1
_LOCK_SECONDS = 30
_SCHEMA = (
    "CREATE TABLE responses (id TEXT PRIMARY KEY, previous TEXT, saved REAL, body TEXT)",
    "CREATE INDEX responses_by_previous ON responses (previous)",
    "CREATE INDEX responses_by_age ON responses (saved, id)",
    """CREATE TABLE items (
        response TEXT REFERENCES responses ON DELETE CASCADE, position INTEGER,
        id TEXT, is_output INTEGER, body TEXT, PRIMARY KEY (response, position))""",
    "CREATE INDEX items_by_id ON items (id)",
    f"PRAGMA user_version = {_VERSION}",
)
_OLDEST_END = """
    SELECT id, saved FROM responses AS one
    WHERE NOT EXISTS (SELECT 1 FROM responses WHERE previous = one.id) ORDER BY saved LIMIT 1"""


class StoreError(IngleError):
    code = "response_store_failed"


class PreviousNotFound(InvalidRequest):
    code = "previous_response_not_found"


class ResponseStore:
    """Each method is one transaction, run on the store's own thread."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "response-store")

    async def check(self) -> None:
        """Raises now what would otherwise be raised once a reply is computed."""
        await self._run(lambda _: None)

    async def save(self, response: Json, inputs: Sequence[Json]) -> None:
        """Returns once it is on disk."""

        def work(database: sqlite3.Connection) -> None:
            key, body = response["id"], json.dumps(response | {"output": []})
            row = (key, response["previous_response_id"], time.time(), body)
            database.execute("INSERT INTO responses VALUES (?, ?, ?, ?)", row)
            rows = (
                (key, position, item["id"], position >= len(inputs), json.dumps(item))
                for position, item in enumerate([*inputs, *response["output"]])
            )
            database.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?)", rows)
            _expire(database)

        await self._run(work)

    async def response(self, key: str) -> Json:
        return await self._run(lambda database: _response(database, key))

    async def delete(self, key: str) -> None:
        def work(database: sqlite3.Connection) -> None:
            if not database.execute("DELETE FROM responses WHERE id = ?", (key,)).rowcount:
                raise _not_stored(key)

        await self._run(work)

    async def inputs(self, key: str) -> list[Json]:
        """All items that came before the response's output."""

        def work(database: sqlite3.Connection) -> list[Json]:
            outputs = len(_response(database, key)["output"])
            items = _conversation(database, key)
            return items[: len(items) - outputs]

        return await self._run(work)

    async def conversation(self, key: str) -> list[Json]:
        """All items up to the end of the response's output."""
        return await self._run(lambda database: _conversation(database, key))

    async def items(self, keys: Iterable[str]) -> Mapping[str, Json]:
        """Those that are stored. Clients choose the ids of inputs, so an output goes first."""
        query = "SELECT body FROM items WHERE id = ? ORDER BY is_output DESC, rowid DESC LIMIT 1"

        def work(database: sqlite3.Connection) -> dict[str, Json]:
            budget = _Budget("input")
            rows = ((key, database.execute(query, (key,)).fetchone()) for key in keys)
            return {key: budget.read(row[0]) for key, row in rows if row}

        return await self._run(work)

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, _transact, work)


def _transact(work: Callable[[sqlite3.Connection], T]) -> T:
    path = state_path(FILE_NAME)
    try:
        state_folder()
        # Opened only if it is new: closing any handle of the file would drop SQLite's locks.
        if not path.exists():
            path.touch(0o600)
        with closing(sqlite3.connect(path, _LOCK_SECONDS, isolation_level=None)) as database:
            if not _number(database, "page_count"):
                database.execute("PRAGMA auto_vacuum = FULL")
            database.execute("PRAGMA secure_delete = ON")
            database.execute("PRAGMA foreign_keys = ON")
            with database:
                database.execute("BEGIN IMMEDIATE")
                _prepare(database)
                _expire(database)
            with database:
                database.execute("BEGIN IMMEDIATE")
                return work(database)
    except (sqlite3.Error, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise _unusable(str(cause)) from None


def _prepare(database: sqlite3.Connection) -> None:
    version = _number(database, "user_version")
    if version == 0:
        for statement in _SCHEMA:
            database.execute(statement)
    elif version != _VERSION:
        raise _unusable(f"a newer Ingle wrote it, in version {version} of the format")


def _expire(database: sqlite3.Connection) -> None:
    def size() -> int:
        pages = _number(database, "page_count") - _number(database, "freelist_count")
        return pages * _number(database, "page_size")

    while oldest := database.execute(_OLDEST_END).fetchone():
        if oldest[1] > time.time() - KEEP_SECONDS and size() <= KEEP_BYTES:
            return
        database.execute("DELETE FROM responses WHERE id = ?", oldest[:1])


def _number(database: sqlite3.Connection, pragma: str) -> int:
    return int(database.execute(f"PRAGMA {pragma}").fetchone()[0])


def _response(database: sqlite3.Connection, key: str) -> Json:
    row = database.execute("SELECT body FROM responses WHERE id = ?", (key,)).fetchone()
    if row is None:
        raise _not_stored(key)
    query = "SELECT body FROM items WHERE response = ? AND is_output ORDER BY position"
    output = [json.loads(body) for (body,) in database.execute(query, (key,))]
    return {**json.loads(row[0]), "output": output}


def _conversation(database: sqlite3.Connection, last: str) -> list[Json]:
    param = "previous_response_id"
    items: list[Json] = []
    budget, key = _Budget(param), last
    while key is not None:
        row = database.execute("SELECT previous FROM responses WHERE id = ?", (key,)).fetchone()
        if row is None:
            lost = f"{last!r} continues {key!r}, which was deleted. Send the conversation as input."
            raise PreviousNotFound(_not_stored(key).message if key == last else lost, param=param)
        query = "SELECT body FROM items WHERE response = ? ORDER BY position DESC"
        items += (budget.read(body) for (body,) in database.execute(query, (key,)))
        key = row[0]
    return items[::-1]


class _Budget:
    """A request may draw no more from the store than it could have sent itself."""

    def __init__(self, param: str) -> None:
        self._param = param
        self._bytes = self._values = 0

    def read(self, body: str) -> Json:
        self._bytes += len(body)
        self._values += sum(map(body.count, ",[{"))
        if self._bytes > limits.BODY_BYTES or self._values > limits.JSON_VALUES:
            raise InvalidRequest(
                f"{self._param} refers to more than a request may hold. Begin a new conversation.",
                param=self._param,
            )
        item: Json = parse_json(body)
        return item


def _not_stored(key: str) -> NotStored:
    return NotStored(
        f"No response {key[:128]!r} is stored. It may have expired, or have had `store: false`."
    )


def _unusable(cause: str) -> StoreError:
    return StoreError(
        f"Cannot use the stored responses in {state_path(FILE_NAME)}: {cause}. "
        "Mend that or move the file away, or send `store: false`."
    )
