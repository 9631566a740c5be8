"""`ingle connect`."""

import sys
from dataclasses import replace
from typing import Annotated, Literal, TypeAlias
from urllib.parse import urlsplit

import typer

from ingle.cli.terminal import tell
from ingle.errors import SettingsError

_Name: TypeAlias = Literal["codex", "claude-code", "opencode", "continue", "aider", "open-webui"]


def connect(
    name: Annotated[_Name, typer.Argument(metavar="CLIENT", help="The client to set up.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model. Default: the server's default.")
    ] = None,
    port: Annotated[int | None, typer.Option(help="The server's port, if several run.")] = None,
    docker: Annotated[bool, typer.Option("--docker", help="Run Open WebUI in Docker.")] = False,
) -> None:
    """Print a client's settings for the server that runs on this machine.

    Loads the model, to learn its real context size. Only the settings go to standard output.
    """
    from ingle.cli.connect.client_settings import CLIENTS, DOCKER_HOST, open_webui_in_docker
    from ingle.cli.endpoints import answers_to, endpoint_of, server_at

    if docker and name != "open-webui":
        raise SettingsError("--docker is only for open-webui.")
    client, server = CLIENTS[name], server_at(port)
    endpoint = endpoint_of(server, model)
    tell(client.usage)
    if endpoint.context < client.least_context:
        tell(
            f"warning: {endpoint.model} has {endpoint.context:,} tokens of context, and {name} "
            f"needs about {client.least_context:,}. Raise --context, or serve another model."
        )
    if server.certificate:
        tell(
            f"warning: The client must trust {server.certificate}, "
            "and the URL must have a name that this certificate holds."
        )
    if not docker:
        print(client.settings(endpoint))
        return
    # On Linux only the host's own network reaches its loopback address. Elsewhere containers run
    # in a virtual machine, which has a name for that address.
    shares_network, address = sys.platform == "linux", urlsplit(server.url)
    if not shares_network and address.hostname in ("127.0.0.1", "::1"):
        endpoint = replace(endpoint, url=f"{address.scheme}://{DOCKER_HOST}:{address.port}")
        if not answers_to(server, DOCKER_HOST):
            tell(f"warning: Restart the server with --allowed-hosts {DOCKER_HOST} first.")
    print(open_webui_in_docker(endpoint, shares_network))
