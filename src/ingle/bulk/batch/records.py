"""A batch that puts one prompt to each record of a file."""

import json
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from typing import Any

from ingle.bulk.batch.rows import Row, is_json, json_rows
from ingle.bulk.batch.tables import Table
from ingle.bulk.batch.template import RecordTemplate
from ingle.bulk.batch.texts import TextFile
from ingle.bulk.batch.work import Result, Work, error_of
from ingle.bulk.host import PoolThread
from ingle.bulk.replies import CutOff, Invalid, Series
from ingle.errors import IngleError
from ingle.types import Chat, Constraint, Request


class Records(Work):
    def __init__(
        self,
        file: TextFile,
        template: RecordTemplate,
        schema: Mapping[str, Any] | None,
        tell: Callable[[str], None],
    ) -> None:
        self._file = file
        self._template = template
        self._schema = schema
        self._table = None if is_json(file) else Table(file, template.fields)
        if self._table and self._table.skipped:
            tell(f"Lines above the header of {file.path} are left out: {self._table.skipped}.")
        # As text, since the order of a schema's properties is the order of the answer's.
        self.terms = {"--prompt": template.source, "--schema": schema and json.dumps(schema)}

    def rows(self) -> Iterator[Row]:
        return self._table.rows() if self._table else json_rows(self._file)

    def check(self, row: Row) -> str:
        return self._template.render(row.fields())

    def agrees_with_format_1(self, row: Row, result: Result) -> bool:
        if result.get("input") != row.record:
            return False
        if result["error"] or row.record is None:
            return True
        return not row.error and not self._template.is_respelled(row.record)

    def begin(self, host: PoolThread) -> Callable[[Row, str], Awaitable[Result]]:
        constraint = Constraint("json_schema", self._schema, "--schema") if self._schema else None
        request = Request(Chat(()), constraint=constraint)
        return partial(self._answer, Series(host, request, self._template.opening))

    def failure(self, row: Row, error: IngleError) -> Result:
        return _result(row, error=error_of(error))

    async def _answer(self, series: Series, row: Row, prompt: str) -> Result:
        reply = await series.reply(prompt)
        usage = {
            "prompt_tokens": reply.prompt_tokens,
            "cached_tokens": reply.cached_tokens,
            "completion_tokens": reply.completion_tokens,
        }
        if reply.finish_reason == "length":
            error = error_of(CutOff.after(reply.completion_tokens)) | {"text": reply.text}
            return _result(row, error=error, usage=usage)
        return _result(row, output=_parsed(reply.text) if self._schema else reply.text, usage=usage)


def _result(row: Row, output: object = None, error: object = None, usage: object = None) -> Result:
    return {"line": row.line, "input": row.record, "output": output, "error": error, "usage": usage}


def _parsed(text: str) -> object:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        # A grammar allows 1e999, and any depth.
        raise Invalid(f"The answer is beyond what JSON readers take: {text[:200]}") from None
    return value
