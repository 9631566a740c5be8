"""From a task to the command that a worker takes, with the draft and adapter that it names."""

from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial

from ingle import wire
from ingle.models.library import Library
from ingle.models.names import DEFAULT_NAME
from ingle.models.process import Answers
from ingle.models.supervisor import Supervisor
from ingle.models.tasks import Encoding
from ingle.types import Embed, ModelInfo, Paint, Request, Rerank


async def asking(
    supervisor: Supervisor, task: Request | Encoding | Embed | Rerank | Paint, library: Library
) -> AbstractAsyncContextManager[tuple[ModelInfo, Answers]]:
    match task:
        case Encoding():
            return supervisor.ask(partial(wire.Encode, request=task.request), "chat")
        case Embed():
            measure = partial(wire.Measure, task=task)
            return supervisor.ask(measure, "embedding", task.keep_alive)
        case Rerank():
            return supervisor.ask(partial(wire.Measure, task=task), "rerank")
        case Paint():
            return supervisor.ask(partial(wire.Draw, task=task), "image")
    draft = None
    if task.draft_model == DEFAULT_NAME:
        # mlx-lm's clients say this for the server's own draft model.
        task = replace(task, draft_model=None)
    elif task.draft_model:
        draft = await library.resolve(task.draft_model, "draft_model")
    adapter = supervisor.adapters.resolve(task.adapter)
    command = partial(wire.Generate, request=task, draft=draft, adapter=adapter)
    return supervisor.ask(command, "chat", task.keep_alive, task.choices, draft)
