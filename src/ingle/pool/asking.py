"""From a task to the command that a worker takes, with the draft and adapter that it names."""

from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial

from ingle import wire
from ingle.models.library import Library
from ingle.models.names import DEFAULT_NAME
from ingle.pool.supervisor import Supervisor
from ingle.pool.tasks import Encoding
from ingle.pool.worker_process import Answers
from ingle.types import Chat, Embed, ModelInfo, Paint, Request, Rerank


async def asking(
    supervisor: Supervisor, task: Request | Encoding | Embed | Rerank | Paint, library: Library
) -> AbstractAsyncContextManager[tuple[ModelInfo, Answers]]:
    match task:
        case Encoding():
            encode = partial(wire.Encode, request=task.request)
            return supervisor.ask(encode, "chat", has_images=_has_images(task.request))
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
    supervisor.plan.adapters.resolve(task.adapter)  # a wrong name is not worth a load

    def command(number: int) -> wire.Generate:
        # Only the load tells whether a Modelfile names an adapter.
        return wire.Generate(number, task, draft, supervisor.plan.adapters.resolve(task.adapter))

    return supervisor.ask(
        command, "chat", task.keep_alive, task.choices, draft, task.call, _has_images(task)
    )


def _has_images(request: Request) -> bool:
    prompt = request.prompt
    return isinstance(prompt, Chat) and any(message.images for message in prompt.messages)
