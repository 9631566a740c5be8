"""`ingle doctor`."""

import json
from typing import Annotated, Any

import typer
from typer import Option

from ingle.cli.terminal import print_table
from ingle.errors import SettingsError


def doctor(
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    fix: Annotated[
        bool,
        Option("--fix", help="Install the build of llama.cpp for this machine's GPU. Asks first."),
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="With --fix: do not ask.")] = False,
    build: Annotated[
        str | None,
        Option(metavar="NAME", help="With --fix: this build, such as cu128, vulkan or cpu."),
    ] = None,
    mirror: Annotated[
        str | None,
        Option(metavar="URL", help="With --fix: take a build from the package index at URL/NAME."),
    ] = None,
    no_check: Annotated[
        bool,
        Option("--no-check", help="With --fix: do not try the build, as when making an image."),
    ] = False,
) -> None:
    """Report on this machine and the engine, and say what would be faster.

    The exit status is 1 if the engine cannot be loaded, or --fix fails.
    """
    if fix and as_json:
        raise SettingsError("--fix prints no JSON. Run `ingle doctor --json` after it.")
    if fix:
        from ingle.cli.doctor.install import install_build

        install_build(build, mirror, ask=not yes, check=not no_check)
    elif yes or build or mirror or no_check:
        raise SettingsError("--yes, --build, --mirror and --no-check need --fix.")
    else:
        _report(as_json)


def _report(as_json: bool) -> None:
    from ingle.cli.doctor.diagnosis import diagnose
    from ingle.settings.sources import load_settings

    try:
        kernels, mistakes = load_settings({}).kernels, []
    except SettingsError as error:
        kernels, mistakes = "auto", [error.message]
    report = diagnose(kernels)
    report["advice"] += mistakes
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        print_table(_lines(report))
    if report["engine"]["error"]:
        raise typer.Exit(1)


def _lines(report: dict[str, Any]) -> list[tuple[str, str]]:
    from ingle.machine import size_text

    def space(part: dict[str, Any]) -> str:
        return f"{size_text(part['free'])} free of {size_text(part['total'])}"

    cpu, memory, engine = report["cpu"], report["memory"], report["engine"]
    limit = f", limited to {size_text(memory['limit'])} by a cgroup" if memory["limit"] else ""
    build = f"llama.cpp from {engine['build']}: {' '.join(engine['features'])}"
    gpus = [f"{gpu['name']}, {space(gpu)}" for gpu in report["gpus"]]
    extras = (f"{name} {version or '-'}" for name, version in report["extras"].items())
    return [
        ("Ingle", f"{report['version']}, Python {report['python']}, {report['system']}"),
        ("CPU", f"{cpu['name']}, {cpu['usable_cores']} of {cpu['cores']} cores usable"),
        ("Features", " ".join(cpu["features"]) or "unknown"),
        ("Memory", space(memory) + limit),
        *(("GPU", gpu) for gpu in gpus or ["none that the engine can use"]),
        ("Engine", f"cannot be loaded. {engine['error']}" if engine["error"] else build),
        *([("Kernels", _kernels(**engine["kernels"]))] if engine["kernels"] else []),
        ("Extras", ", ".join(extras)),
        *(
            (f"{name.capitalize()} folder", f"{folder['path']}, {space(folder)}")
            for name, folder in report["folders"].items()
        ),
        *(("Advice", advice) for advice in report["advice"] or ["none"]),
    ]


def _kernels(name: str, operations: list[str], failure: str | None) -> str:
    if operations:
        return f"{name}: {' '.join(operations)}"
    return f"{name}, in place of Ingle's: {failure}" if failure else f"{name}, as the settings ask"
