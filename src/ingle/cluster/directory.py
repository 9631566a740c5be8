"""From a client's name to a model of the cluster."""

import time
from collections.abc import Iterable

from ingle.cluster import messages as say
from ingle.cluster.host import Holdings
from ingle.cluster.mesh import Mesh
from ingle.cluster.nodes import Nodes
from ingle.errors import InvalidRequest, ModelNotFound
from ingle.models.names import DEFAULT_NAME, not_found, spelled_out
from ingle.pool.nodes import ModelKey
from ingle.pool.reports import ModelEntry

_TRUST_SECONDS = 10.0
_MOST_REMEMBERED = _LONGEST_REMEMBERED = 256


class Directory:
    """The very model of a name, on any node, comes before one that would stand in for it.

    Of two such, the one on this node comes first. Between two of other nodes, nothing decides.
    """

    def __init__(self, holdings: Holdings, mesh: Mesh, nodes: Nodes) -> None:
        self._names = holdings.pool.names
        self._library = holdings.pool.library
        self._holdings = holdings
        self._mesh = mesh
        self._nodes = nodes
        self._recent: dict[str, tuple[float, list[str], ModelKey]] = {}
        """Or each request for `gpt-4o` would ask each node."""

    async def key(self, name: str) -> ModelKey:
        if source := await self._library.find(name):
            return await self._holdings.key(source)
        direct = self._names.direct(name)
        if key := self._led(direct):
            return key
        now, nodes = time.monotonic(), self._nodes.ids()
        if (recent := self._recent.get(name)) and now < recent[0] and nodes == recent[1]:
            return recent[2]
        key = await self._search(name, direct)
        if len(self._recent) >= _MOST_REMEMBERED:
            self._recent.clear()
        if len(name) <= _LONGEST_REMEMBERED:
            self._recent[name] = (now + _TRUST_SECONDS, nodes, key)
        return key

    async def entry(self, key: ModelKey) -> ModelEntry:
        answers = await self._nodes.survey(say.Lookup(key.name), say.Found)
        if entries := _merged(found.entry for found in answers.values() if found.key == key):
            return entries[0]
        raise await self.missing(key.name)

    async def entries(self) -> list[ModelEntry]:
        answers = await self._nodes.survey(say.List("models"), list[ModelEntry])
        return _merged(entry for models in answers.values() for entry in models)

    async def missing(self, name: str) -> ModelNotFound:
        return not_found(name, [entry.name for entry in await self.entries()], "model")

    def _led(self, direct: str) -> ModelKey | None:
        members, wanted = self._mesh.members(), direct
        if direct == DEFAULT_NAME:
            members = [member for member in members if member.default_model][:1]
            wanted = "".join(member.default_model or "" for member in members)
        return _only(
            {
                member.id: key
                for member in members
                for key in member.leads
                if spelled_out(key.name) == spelled_out(wanted)
            }
        )

    async def _search(self, name: str, direct: str) -> ModelKey:
        answers = await self._nodes.survey(say.Lookup(direct), say.Found)
        if exact := _only({node: found.key for node, found in answers.items() if found.exact}):
            return exact
        try:
            return await self._holdings.key(await self._library.resolve(name, "model"))
        except ModelNotFound:
            # Who has a default model of its own answers for its own names.
            if answers and not self._names.default:
                return next(iter(answers.values())).key
            raise await self.missing(name) from None


def _only(keys: dict[str, ModelKey]) -> ModelKey | None:
    """The first of these nodes' models, unless another has its name and other content."""
    first = next(iter(keys.values()), None)
    namesakes = {node: key for node, key in keys.items() if first and key.name == first.name}
    if first and len(set(namesakes.values())) > 1:
        raise InvalidRequest(
            f"{first.name} is not the same on the nodes {' and '.join(namesakes)}. Give them the "
            "same files or different names, or ask the node that has the one you want.",
            param="model",
        )
    return first


def _merged(entries: Iterable[ModelEntry]) -> list[ModelEntry]:
    """Each name once, as the node that has it loaded describes it."""
    by_name: dict[str, ModelEntry] = {}
    for entry in entries:
        if entry.name not in by_name or entry.loaded > by_name[entry.name].loaded:
            by_name[entry.name] = entry
    return list(by_name.values())
