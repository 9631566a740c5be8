"""What each client must be told about a server, in that client's own format."""

import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

DOCKER_HOST = "host.docker.internal"
_LONGEST_REPLY = 32_000


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str
    model: str
    context: int
    sees_images: bool

    @property
    def reply_tokens(self) -> int:
        """Clients set so much of the context aside, and their defaults suit far larger ones."""
        return min(self.context // 4, _LONGEST_REPLY)


@dataclass(frozen=True)
class ClientProgram:
    settings: Callable[[Endpoint], str]
    usage: str
    least_context: int
    """Room for its opening prompt, a few turns and a reply."""


def _codex(to: Endpoint) -> str:
    return f"""\
model = {_quoted(to.model)}
model_provider = "ingle"
model_context_window = {to.context}
web_search = "disabled"

[model_providers.ingle]
name = "Ingle"
base_url = {_quoted(f"{to.url}/v1")}
wire_api = "responses"
experimental_bearer_token = {_quoted(to.key)}"""


def _claude_code(to: Endpoint) -> str:
    tiers = ("HAIKU", "SONNET", "OPUS")
    return _exports(
        {
            "ANTHROPIC_BASE_URL": to.url,
            "ANTHROPIC_AUTH_TOKEN": to.key,
            "ANTHROPIC_MODEL": to.model,
            **{f"ANTHROPIC_DEFAULT_{tier}_MODEL": to.model for tier in tiers},
            "CLAUDE_CODE_MAX_CONTEXT_TOKENS": to.context,
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": to.reply_tokens,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
        }
    )


def _opencode(to: Endpoint) -> str:
    model = {
        "limit": {"context": to.context, "output": to.reply_tokens},
        "modalities": {"input": ["text", *["image"] * to.sees_images], "output": ["text"]},
    }
    provider = {
        "name": "Ingle",
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{to.url}/v1", "apiKey": to.key},
        "models": {to.model: model},
    }
    return json.dumps({"model": f"ingle/{to.model}", "provider": {"ingle": provider}}, indent=2)


def _continue(to: Endpoint) -> str:
    return f"""\
name: Ingle
version: 1.0.0
schema: v1
models:
  - name: {_quoted(to.model)}
    provider: openai
    model: {_quoted(to.model)}
    apiBase: {_quoted(f"{to.url}/v1")}
    apiKey: {_quoted(to.key)}
    roles: [chat, edit, apply]
    capabilities: [tool_use{", image_input" * to.sees_images}]
    defaultCompletionOptions:
      contextLength: {to.context}
      maxTokens: {to.reply_tokens}"""


def _aider(to: Endpoint) -> str:
    name = f"openai/{to.model}"
    metadata = {
        "litellm_provider": "openai",
        "mode": "chat",
        "max_input_tokens": to.context,
        "max_output_tokens": to.reply_tokens,
        "supports_vision": to.sees_images,
    }
    variables = {"AIDER_OPENAI_API_BASE": f"{to.url}/v1", "AIDER_OPENAI_API_KEY": to.key}
    # aider learns a context size only from a file.
    return f"""\
{_exports(variables | {"AIDER_MODEL": name})}
export AIDER_MODEL_METADATA_FILE="$(mktemp)"
printf '%s\\n' {shlex.quote(json.dumps({name: metadata}))} > "$AIDER_MODEL_METADATA_FILE\""""


def _open_webui(to: Endpoint) -> str:
    serve = f"open-webui serve --host 127.0.0.1 --port {_page_port(to)}"
    return f"{_exports(_open_webui_variables(to))}\n{serve}"


def open_webui_in_docker(to: Endpoint, shares_network: bool) -> str:
    """`to.url` is the server's address as the container sees it."""
    port, variables = _page_port(to), _open_webui_variables(to)
    if shares_network:
        network = "--network host"
        variables |= {"HOST": "127.0.0.1", "PORT": port}
    else:
        network = f"--publish 127.0.0.1:{port}:8080 --add-host {DOCKER_HOST}:host-gateway"
    lines = [
        "docker run --detach --name open-webui --volume open-webui:/app/backend/data",
        network,
        *(f"--env {shlex.quote(f'{name}={value}')}" for name, value in variables.items()),
        "ghcr.io/open-webui/open-webui:main",
    ]
    return " \\\n  ".join(lines)


def _open_webui_variables(to: Endpoint) -> dict[str, object]:
    return {
        "OPENAI_API_BASE_URL": f"{to.url}/v1",
        "OPENAI_API_KEY": to.key,
        "DEFAULT_MODELS": to.model,
        "ENABLE_OLLAMA_API": "false",
    }


def _page_port(to: Endpoint) -> int:
    """Not Open WebUI's own default, which is Ingle's too."""
    return 3001 if urlsplit(to.url).port == 3000 else 3000


def _exports(variables: Mapping[str, object]) -> str:
    return "\n".join(f"export {name}={shlex.quote(str(text))}" for name, text in variables.items())


def _quoted(text: str) -> str:
    """Printable text as a string of TOML and of YAML, neither of which has JSON's surrogates."""
    return json.dumps(text, ensure_ascii=False)


CLIENTS = {
    "codex": ClientProgram(
        _codex,
        "Save this as a new ~/.codex/ingle.config.toml, or copy its values into the one that you "
        "have. Then run `codex --profile ingle`.",
        32_768,
    ),
    "claude-code": ClientProgram(_claude_code, "Run this in a shell, and then `claude`.", 65_536),
    "opencode": ClientProgram(
        _opencode,
        "Set OPENCODE_CONFIG_CONTENT to this, or merge it into your opencode.json.",
        32_768,
    ),
    "continue": ClientProgram(
        _continue,
        "Add the entry under `models` to ~/.continue/config.yaml. If you have no such file, "
        "save all this as it.",
        8192,
    ),
    "aider": ClientProgram(_aider, "Run this in a shell, and then `aider`.", 8192),
    "open-webui": ClientProgram(
        _open_webui,
        "Run this in a shell. An Open WebUI that has run before ignores these variables: "
        "enter the URL and the key under Admin Settings, Connections.",
        4096,
    ),
}
