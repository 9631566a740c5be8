"""`ingle cluster`."""

from typing import Annotated

import typer

from ingle.errors import SettingsError

_SHOW = typer.Option("--show-secret", help="Print the secret.")
_TAKE = typer.Option("--take-secret", help="Read another machine's secret from standard input.")


def cluster(
    show: Annotated[bool, _SHOW] = False,
    take: Annotated[bool, _TAKE] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Make the cluster's secret if there is none, and list the members.

    \b
    Give the secret to each other machine, and then serve on all of them:
      ingle cluster --show-secret | ssh OTHER ingle cluster --take-secret
      ingle serve --cluster
    """
    from ingle.cli.cluster.members import list_members, show_secret, take_secret

    if show + take + as_json > 1:
        raise SettingsError("Give only one of --show-secret, --take-secret and --json.")
    if take:
        take_secret()
    elif show:
        show_secret()
    else:
        list_members(as_json)
