"""The fields that name a model and say how long it stays loaded."""

import math
from typing import Annotated

from pydantic import PlainValidator

from ingle.server.http.body import Fields
from ingle.server.http.call import Call
from ingle.server.http.errors import Forbidden, Unauthorized
from ingle.server.routes.common.field_types import ModelName
from ingle.settings.options import seconds_in

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "": 1}
_LONGEST_TEXT = 64
_FOR_EVER = 100 * 365 * 86400


def _seconds(value: object) -> float:
    if isinstance(value, str) and len(value) <= _LONGEST_TEXT:
        seconds = seconds_in(value[value.startswith(("+", "-")) :], _SECONDS)
        value = -seconds if seconds and value.startswith("-") else seconds
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("must be a number of seconds, or a duration such as 10m or 1h30m")
    return float(value) if 0 <= value < _FOR_EVER else math.inf


class LoadingFields(Fields):
    model: ModelName | None = None
    """Unset means the default model."""
    keep_alive: Annotated[
        float | None, PlainValidator(_seconds, json_schema_input_type=float | str | None)
    ] = None
    """How long the model stays loaded afterwards. 0 unloads it, and below 0 is for ever."""

    def granted(self, call: Call) -> float | None:
        """`keep_alive`, as far as this caller may decide what stays in memory."""
        try:
            call.guard.check_key(call.http.headers, "admin")
        except (Unauthorized, Forbidden):
            if self.keep_alive == 0:
                raise
            # Many clients always send one, and a short one would unload just as well.
            return None
        return self.keep_alive

    async def load_or_unload(self, call: Call) -> str:
        """What a request with no input asks for. Returns the model's name."""
        keep_alive = self.granted(call)
        if keep_alive != 0:
            return (await call.pool.load(self.model, keep_alive)).name
        await call.pool.unload(self.model)
        return self.model or ""
