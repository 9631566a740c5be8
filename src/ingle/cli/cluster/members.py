"""What `ingle cluster` does: it hands the secret on, and lists the members."""

import getpass
import json
import os
import sys
from typing import Any

from ingle.cli.terminal import print_table, tell
from ingle.cluster import secret as secrets
from ingle.editors import saved_text
from ingle.errors import SettingsError
from ingle.machine import size_text

_COLUMNS = ("NODE", "MEMORY", "FREE", "SPLITS", "MODELS")
_LONGEST_INPUT = 1024


def show_secret() -> None:
    print(secrets.find_secret() or _make())


def _make() -> str:
    secrets.keep_secret(secret := secrets.new_secret())
    tell(f"Made a secret in {secrets.secret_path()}. To give it to another machine, run:")
    tell("  ingle cluster --show-secret | ssh OTHER ingle cluster --take-secret")
    return secret


def take_secret() -> None:
    if sys.stdin.isatty():
        text = getpass.getpass("The secret: ")
    else:
        try:
            text = saved_text(sys.stdin.buffer.read(_LONGEST_INPUT))
        except UnicodeError as error:
            raise SettingsError(f"The input is not a cluster secret: {error}.") from None
    secrets.keep_secret(secrets.checked(text, "The input"))
    tell(f"Kept the secret in {secrets.secret_path()}. Servers take it when they start.")
    if os.environ.get(secrets.VARIABLE):
        tell(f"warning: {secrets.VARIABLE} is set, and comes before that file.")


def list_members(as_json: bool) -> None:
    from ingle.cli.endpoints import fetch
    from ingle.server.presence import running_servers

    views = [fetch(server, "/v1/topology") for server in running_servers()]
    # A lone server's id is its name.
    views = [view for view in views if all(id != n["name"] for id, n in view["nodes"].items())]
    # A running member may have its secret from a variable that this shell lacks.
    if not views and not secrets.find_secret():
        _make()
    members = {id: {"id": id} | node for view in views for id, node in view["nodes"].items()}
    not_joined = [one for view in views for one in view["not_joined"]]
    if as_json:
        print(json.dumps({"members": list(members.values()), "not_joined": not_joined}, indent=2))
    elif members:
        print_table([_COLUMNS, *map(_cells, members.values())])
        for one in not_joined:
            tell(f"Not joined with {one['address']}: {one['reason']}")
    else:
        tell("No member runs on this machine. Start one with `ingle serve --cluster`.")


def _cells(member: dict[str, Any]) -> tuple[str, ...]:
    return (
        member["id"],
        size_text(member["memory"] * 2**20),
        size_text(member["free_memory"] * 2**20),
        "yes" if member["can_rpc"] else "no: needs the `native` extra with RPC",
        ", ".join(map(_part, member["layers"])),
    )


def _part(part: dict[str, Any]) -> str:
    start, end = part["start_layer"], part["end_layer"]
    is_whole = start == 0 and end + 1 >= part["n_layers"]
    return str(part["model_id"]) + ("" if is_whole else f" (layers {start} to {end})")
