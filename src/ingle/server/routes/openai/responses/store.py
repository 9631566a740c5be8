"""Stored responses, in one SQLite file that several servers may share.

A response holds only its own items and names the one before it, so a conversation is stored
once. Only a response that nothing continues can expire, so no conversation loses its start.
To any client but its owner, a response does not exist.

A row is made before the model runs, since a try that never finishes leaves its prompt in the cache
too. Its body is null until the response is saved, or empty once the try is erased from the cache.
"""

import asyncio
import json
import re
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from typing import Any, TypeAlias, TypeVar

from ingle.errors import IngleError, InvalidRequest
from ingle.home import state_folder, state_path
from ingle.server.http import limits
from ingle.server.http.body import parse_json
from ingle.server.http.errors import NotStored, bad_field
from ingle.server.http.keys import Client

Json: TypeAlias = dict[str, Any]
T = TypeVar("T")

FILE_NAME = "responses.sqlite"
KEEP_SECONDS = 30 * 24 * 3600
KEEP_BYTES = 2**30

_LOCK_SECONDS = 30
_FIRST_VERSION = (
    "CREATE TABLE responses (id TEXT PRIMARY KEY, previous TEXT, saved REAL, body TEXT)",
    "CREATE INDEX responses_by_previous ON responses (previous)",
    "CREATE INDEX responses_by_age ON responses (saved, id)",
    """CREATE TABLE items (
        response TEXT REFERENCES responses ON DELETE CASCADE, position INTEGER,
        id TEXT, is_output INTEGER, body TEXT, PRIMARY KEY (response, position))""",
    "CREATE INDEX items_by_id ON items (id)",
)
_SECOND_VERSION = (
    "ALTER TABLE responses ADD COLUMN owner TEXT",  # the first recorded none
    "ALTER TABLE responses ADD COLUMN bytes INTEGER",
    """UPDATE responses SET bytes = length(body)
        + (SELECT total(length(body)) FROM items WHERE response = responses.id)""",
    "CREATE INDEX responses_by_owner ON responses (owner, saved, bytes)",
)
_VERSIONS = _FIRST_VERSION, _SECOND_VERSION
_OWNED = "(owner = ? OR (owner IS NULL AND ?))"
_ENDS = """
    SELECT id FROM responses AS one
    WHERE NOT EXISTS (SELECT 1 FROM responses WHERE previous = one.id)"""
_BY_SIZE = "SELECT owner FROM responses GROUP BY owner ORDER BY sum(bytes) DESC"
_WITH_SEQUELS = """
    WITH RECURSIVE later (id) AS (
        VALUES (?) UNION SELECT responses.id FROM responses JOIN later ON previous = later.id)
    SELECT id FROM later"""
_UNFINISHED = f"SELECT id FROM responses WHERE body IS NULL AND {_OWNED}"
_ROW_BYTES = 256
_ISSUED_ID = re.compile(r"item_[0-9a-f]{48}")


class StoreError(IngleError):
    code = "response_store_failed"


class PreviousNotFound(InvalidRequest):
    code = "previous_response_not_found"


class ResponseStore:
    """Each method is one transaction, run on the store's own thread."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "response-store")
        self._running: set[str] = set()

    @asynccontextmanager
    async def attempt(self, key: str, client: Client) -> AsyncIterator[None]:
        """Notes a try. A store that is unusable raises now, before a reply is computed."""
        query = "INSERT INTO responses VALUES (?, NULL, ?, NULL, ?, ?)"
        self._running.add(key)
        try:
            row = key, time.time(), client.id, _ROW_BYTES
            await self._run(lambda database: database.execute(query, row))
            yield
        finally:
            self._running.remove(key)

    async def save(self, response: Json, inputs: Sequence[Json], client: Client) -> None:
        """Returns once it is on disk."""

        def work(database: sqlite3.Connection) -> None:
            key, body = response["id"], json.dumps(response | {"output": []})
            rows = [
                (key, position, item["id"], position >= len(inputs), json.dumps(item))
                for position, item in enumerate([*inputs, *response["output"]])
            ]
            size = len(body) + sum(len(row[-1]) for row in rows)
            row = (key, response["previous_response_id"], time.time(), body, client.id, size)
            database.execute("REPLACE INTO responses VALUES (?, ?, ?, ?, ?, ?)", row)
            database.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?)", rows)
            _expire(database)

        await self._run(work)

    async def response(self, key: str, client: Client) -> Json:
        return await self._run(lambda database: _response(database, key, client))

    async def cache_tags(self, key: str, client: Client) -> list[str]:
        """What goes with a response: itself, its sequels, and its client's unfinished tries.

        Nothing tells which response took the place of a try, for a client may edit its prompt.
        """
        owner = client.id, client.inherits
        query = f"SELECT body FROM responses WHERE id = ? AND {_OWNED}"

        def work(database: sqlite3.Connection) -> list[str]:
            row = database.execute(query, (key, *owner)).fetchone()
            if not row or (not row[0] and key in self._running):
                raise _not_stored(key)
            tags = [found for (found,) in database.execute(_WITH_SEQUELS, (key,))]
            tries = [found for (found,) in database.execute(_UNFINISHED, owner)]
            return tags + [found for found in tries if found not in self._running]

        return await self._run(work)

    async def delete(self, key: str, erased: Iterable[str], client: Client) -> None:
        """`erased` are the tags that are out of the cache."""

        def work(database: sqlite3.Connection) -> None:
            query = "UPDATE responses SET body = '' WHERE id = ? AND body IS NULL"
            database.executemany(query, ((tag,) for tag in erased))
            query = f"DELETE FROM responses WHERE id = ? AND {_OWNED}"
            database.execute(query, (key, client.id, client.inherits))

        await self._run(work)

    async def inputs(self, key: str, client: Client) -> list[Json]:
        """All items that came before the response's output."""

        def work(database: sqlite3.Connection) -> list[Json]:
            outputs = len(_response(database, key, client)["output"])
            items = _conversation(database, key, client)
            return items[: len(items) - outputs]

        return await self._run(work)

    async def conversation(self, key: str, client: Client) -> list[Json]:
        """All items up to the end of the response's output."""
        return await self._run(lambda database: _conversation(database, key, client))

    async def items(self, keys: Iterable[str], client: Client) -> Mapping[str, Json]:
        """Those that are stored under an id that Ingle gave them.

        An id that a client chose may be guessed. And whatever came later under an id is a copy.
        """
        query = f"""
            SELECT items.body FROM items JOIN responses ON response = responses.id
            WHERE items.id = ? AND (is_output OR ?) AND {_OWNED}
            ORDER BY is_output DESC, items.rowid LIMIT 1"""

        def work(database: sqlite3.Connection) -> dict[str, Json]:
            budget, items = _Budget("input"), {}
            for key in keys:
                asked = key, bool(_ISSUED_ID.fullmatch(key)), client.id, client.inherits
                if row := database.execute(query, asked).fetchone():
                    items[key] = budget.read(row[0])
            return items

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
    if version > len(_VERSIONS):
        raise _unusable(f"a newer Ingle wrote it, in version {version} of the format")
    for number, statements in enumerate(_VERSIONS[version:], version + 1):
        for statement in (*statements, f"PRAGMA user_version = {number}"):
            database.execute(statement)


def _expire(database: sqlite3.Connection) -> None:
    def size() -> int:
        pages = _number(database, "page_count") - _number(database, "freelist_count")
        return pages * _number(database, "page_size")

    def delete_oldest(condition: str, value: object) -> int:
        oldest = f"{_ENDS} AND {condition} ORDER BY saved LIMIT 1"
        return database.execute(f"DELETE FROM responses WHERE id = ({oldest})", (value,)).rowcount

    while delete_oldest("saved < ?", time.time() - KEEP_SECONDS):
        pass
    while size() > KEEP_BYTES:
        # Whoever has stored most makes room, so that no client can push another's out.
        owners = database.execute(_BY_SIZE).fetchall()
        if not any(delete_oldest("owner IS ?", owner) for (owner,) in owners):
            return


def _number(database: sqlite3.Connection, pragma: str) -> int:
    return int(database.execute(f"PRAGMA {pragma}").fetchone()[0])


def _owns(database: sqlite3.Connection, key: str, client: Client) -> bool:
    query = f"SELECT 1 FROM responses WHERE id = ? AND body != '' AND {_OWNED}"
    return bool(database.execute(query, (key, client.id, client.inherits)).fetchone())


def _response(database: sqlite3.Connection, key: str, client: Client) -> Json:
    if not _owns(database, key, client):
        raise _not_stored(key)
    row = database.execute("SELECT body FROM responses WHERE id = ?", (key,)).fetchone()
    query = "SELECT body FROM items WHERE response = ? AND is_output ORDER BY position"
    output = [json.loads(body) for (body,) in database.execute(query, (key,))]
    return {**json.loads(row[0]), "output": output}


def _conversation(database: sqlite3.Connection, last: str, client: Client) -> list[Json]:
    param = "previous_response_id"
    if not _owns(database, last, client):
        raise PreviousNotFound(_not_stored(last).message, param=param)
    items: list[Json] = []
    budget, key = _Budget(param), last
    while key is not None:
        row = database.execute("SELECT previous FROM responses WHERE id = ?", (key,)).fetchone()
        if row is None:
            lost = f"{last!r} continues {key!r}, which was deleted. Send the conversation as input."
            raise PreviousNotFound(lost, param=param)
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
            raise bad_field(
                self._param, "refers to more than a request may hold. Begin a new conversation."
            )
        item: Json = parse_json(body)
        return item


def _not_stored(key: str) -> NotStored:
    return NotStored(
        f"No response {key[:128]!r} is stored. It may have expired, have had `store: false`, "
        "or have been made with another API key."
    )


def _unusable(cause: str) -> StoreError:
    return StoreError(
        f"Cannot use the stored responses in {state_path(FILE_NAME)}: {cause}. "
        "Mend that or move the file away, or send `store: false`."
    )
