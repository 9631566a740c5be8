"""`ingle doctor --fix`: installs a build of llama.cpp aside, checks it, and then puts it in use."""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import typer

from ingle import builds
from ingle.cli.doctor import wheels
from ingle.cli.doctor.diagnosis import check_engine
from ingle.cli.terminal import print_line, print_table
from ingle.errors import LoadError, SettingsError

# A driver may first have to compile the kernels for the card.
_TRIAL_SECONDS = 600
# pip ignores a variable that is empty.
_NO_OTHER_INDEX = {"PIP_EXTRA_INDEX_URL": " ", "PIP_FIND_LINKS": " "}


def install_build(name: str | None, mirror: str | None, *, ask: bool, check: bool) -> None:
    found = "not examined, as --build is given"
    if name is None:
        engine = _trial(builds.ADDED)
        if engine.get("gpus"):
            name, found = wheels.CPU, _describe(engine)  # so that nothing is added
        else:
            name, found = wheels.choose(wheels.HERE)
        is_stale = any(not it.is_pinned and it.root == builds.ADDED for it in builds.installed())
        if name == wheels.CPU and "error" not in engine and not is_stale:
            print_line(f"Nothing to fix: Ingle uses {_describe(engine)}.")
            return
    elif name not in wheels.HERE.names:
        raise SettingsError(f"--build must be one of {', '.join(wheels.HERE.names)}, not {name}.")
    with _staging() as folder:
        plan = [("Found", found), ("Build", name), ("Folder", str(builds.ADDED))]
        if name == wheels.CPU and "error" not in _trial(folder):
            commands = []
            plan.append(("Empty", "that folder, since the environment has a build of its own"))
        else:
            commands = _commands(name, mirror, folder)
            plan += [("Run", shlex.join(command)) for command in commands]
            then = "check it, and put it in use if it works" if check else "put it in use unchecked"
            plan.append(("Then", then))
        print_table(plan)
        if ask and not _confirmed():
            raise LoadError("Nothing was changed. Answer y, or add --yes.")
        for command in commands:
            _run(command, name)
        if commands:
            _require_chosen(name, folder)
        outcome = _describe(_checked(name, folder)) if check else f"the {name} build, unchecked"
        _put_in_use(folder)
    print_line(f"Ingle now uses {outcome}. Restart any server that is running.")


@contextmanager
def _staging() -> Iterator[Path]:
    """An empty folder, which one renaming puts in use."""
    work = builds.ADDED.with_suffix(".new")
    try:
        with filelock.FileLock(builds.ADDED.with_suffix(".lock"), timeout=0):
            shutil.rmtree(work, ignore_errors=True)  # left by a run that was killed
            try:
                (work / "build").mkdir(parents=True)
                yield work / "build"
            finally:
                shutil.rmtree(work, ignore_errors=True)
    except filelock.Timeout as error:
        raise LoadError("Another `ingle doctor --fix` is running. Wait for it to end.") from error
    except OSError as error:
        raise LoadError(
            f"Cannot change {builds.ADDED}: {error}. Stop Ingle's servers, and run this as the "
            "user who installed Ingle."
        ) from error


def _put_in_use(folder: Path) -> None:
    previous = folder.with_name("previous")
    try:
        if builds.ADDED.exists():
            builds.ADDED.rename(previous)
        folder.rename(builds.ADDED)
    finally:
        if previous.exists() and not builds.ADDED.exists():
            previous.rename(builds.ADDED)


def _commands(name: str, mirror: str | None, folder: Path) -> list[list[str]]:
    uv, package = _uv(), wheels.HERE.package
    if uv:
        install = [uv, "pip", "install", "--python", sys.executable]
    else:
        install = [sys.executable, "-m", "pip", "install"]
    install += ["--target", str(folder), "--only-binary", ":all:"]
    engine = [*install, "--no-deps", f"{package}=={builds.PINS[package]}"]
    if (package, name) == (builds.PORTABLE, wheels.CPU):
        return [engine]
    # Any other index that the user has set has the CPU build under the same name and version.
    index = f"{(mirror or wheels.HERE.address).rstrip('/')}/{name}"
    engine += ["--index", index, "--default-index", index] if uv else ["--index-url", index]
    cuda = wheels.HERE.cuda.get(name)
    return [engine, [*install, *cuda.runtime]] if cuda else [engine]


def _uv() -> str | None:
    """Its path, unless pip is to install. Whichever installed Ingle has the user's settings."""
    own = builds.distribution()
    by_uv = own is not None and (own.read_text("INSTALLER") or "").strip() == "uv"
    uv, has_pip = shutil.which("uv"), importlib.util.find_spec("pip") is not None
    if not (uv or has_pip):
        raise LoadError(f"{sys.executable} has no pip, and uv is not on the PATH. Put it there.")
    return uv if by_uv or not has_pip else None


def _confirmed() -> bool:
    try:
        return typer.confirm("Go on?")
    except typer.Abort:
        return False


def _run(command: list[str], name: str) -> None:
    sys.stdout.flush()
    environment = os.environ | (_NO_OTHER_INDEX if "--index-url" in command else {})
    if status := subprocess.run(command, env=environment, check=False).returncode:
        raise _failed(name, f"The installer ended with status {status}, and says why above.")


def _require_chosen(name: str, folder: Path) -> None:
    package = wheels.HERE.package
    if name != wheels.CPU and not builds.Build(package, builds.PINS[package], folder).has_gpu():
        raise _failed(name, "The installer fetched a CPU build. Check its settings and --mirror.")
    if (other := builds.chosen(folder)) and other.root != folder:
        raise _failed(
            name, f"Ingle would go on using {other.package} in {other.root}. Uninstall it."
        )


def _checked(name: str, folder: Path) -> dict[str, Any]:
    engine = _trial(folder)
    if "error" in engine:
        raise _failed(name, engine["error"].removesuffix(builds.FIX).strip())
    if name != wheels.CPU and not engine["gpus"]:
        raise _failed(name, f"It finds no GPU ({engine['gpu_error']}). Check the GPU's driver.")
    return engine


def _trial(folder: Path) -> dict[str, Any]:
    """What a worker would find, and whether it computes, if this folder were the added one."""
    return check_engine("ggml", str(folder), seconds=_TRIAL_SECONDS)


def _describe(engine: dict[str, Any]) -> str:
    return f"{engine['build']} on {', '.join(gpu['name'] for gpu in engine['gpus']) or 'the CPU'}"


def _failed(name: str, cause: str) -> LoadError:
    others = ", ".join(other for other in wheels.HERE.names if other != name)
    return LoadError(
        f"The {name} build was not installed, and the engine is as it was. {cause} "
        f"--build chooses another: {others}."
    )
