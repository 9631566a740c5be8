"""What a model name says. Nothing here touches the disk."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

from ingle.errors import ModelNotFound, SettingsError
from ingle.settings import ModelOptions, Settings

DEFAULT_NAME = "default_model"
_HOSTED_MODELS = ("gpt-", "claude-")
_LONGEST_NAME = 256
_HUB_NAME = re.compile(
    r"""
    (?:hf\.co/|huggingface\.co/)?
    (?P<repo>\w[\w.-]{0,95}/\w[\w.-]{0,95})
    (?::(?P<tag>\w[\w.-]*))?
    (?:@(?P<revision>\w[\w./-]{0,127}))?
    """,
    re.ASCII | re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class HubName:
    repo: str
    tag: str | None = None
    revision: str = "main"

    def __str__(self) -> str:
        tag = f":{self.tag}" if self.tag else ""
        revision = f"@{self.revision}" if self.revision != "main" else ""
        return f"{self.repo}{tag}{revision}"


def hub_name(name: str) -> HubName | None:
    """`org/name[:TAG][@revision]` in its parts, none of which can lead out of the hub's cache."""
    match = _HUB_NAME.fullmatch(name)
    if not match or ".." in name or "--" in match["repo"] or match["repo"].endswith(".gguf"):
        return None
    return HubName(
        match["repo"], match["tag"] and match["tag"].upper(), match["revision"] or "main"
    )


def canonical(name: str) -> str:
    return str(hub_name(name) or name)


class Names:
    """The names that the operator gave. Only these may be paths."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sections = {canonical(name): name for name in settings.models}
        self.default = canonical(settings.model) if settings.model else None
        self.aliases = dict(map(_parse_alias, settings.alias))
        drafts = [settings.draft_model, *(o.get("draft_model") for o in settings.models.values())]
        required = filter(None, [self.default, *self.aliases.values(), *drafts])
        self.required = list(dict.fromkeys(map(canonical, required)))
        """The models that are downloaded at the start."""
        self.with_own_options = list(self._sections)
        self.configured = [*self.required, *self.with_own_options]

    def direct(self, name: str) -> str:
        """The model that `name` means if this machine holds it."""
        if name == DEFAULT_NAME and self.default:
            return self.default
        return self.aliases.get(name) or canonical(name)

    def substitute(self, name: str) -> str | None:
        """The model that answers for a name which this machine does not hold."""
        for pattern, model in self.aliases.items():
            if fnmatchcase(name, pattern):
                return model
        return self.default if name.startswith(_HOSTED_MODELS) else None

    def options(self, name: str) -> ModelOptions:
        section = self._sections.get(name, name)
        options = self._settings.for_model(section)
        # A draft model shares its vocabulary with one model, so the others must name their own.
        if self.default not in (None, name):
            own = self._settings.models.get(section, {}).get("draft_model")
            return replace(options, draft_model=own)
        return options


def not_found(name: str, known: list[str], param: str) -> ModelNotFound:
    if name == DEFAULT_NAME:
        return ModelNotFound(
            f"This server has no default model. Set `{param}` to one that /v1/models lists, "
            "or start the server with --model.",
            param=param,
        )
    name = name[:_LONGEST_NAME]
    near = _near(name, known)
    guess = f"Did you mean {' or '.join(near)}?" if near else "/v1/models lists those that are."
    return ModelNotFound(
        f"The model {name!r} is not on this server. {guess} "
        f"To download a model, run `ingle serve --model {hub_name(name) or 'ORG/NAME'}` once.",
        param=param,
    )


def _near(name: str, known: list[str]) -> list[str]:
    # People leave out the organisation and the capitals.
    def short(model: str) -> str:
        return model.rpartition("/")[2].lower()

    by_short_name = {short(model): model for model in known}
    return [by_short_name[match] for match in get_close_matches(short(name), by_short_name)]


def _parse_alias(alias: str) -> tuple[str, str]:
    pattern, _, model = alias.partition("=")
    if not pattern or not model:
        raise SettingsError(f"--alias takes PATTERN=MODEL, not {alias!r}.")
    return pattern, canonical(model)
