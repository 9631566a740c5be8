"""Ingle's own CPU kernels, which take operations over from ggml. Their C source is in kernels/."""

import functools
import logging
from dataclasses import dataclass

from ingle.backends.ggml.binding.libllama import library
from ingle.backends.ggml.kernels import selftest
from ingle.backends.ggml.kernels.hook import Hook
from ingle.kernels import Unavailable

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Kernels:
    name: str
    """With the version and the instruction set, since computed state depends on them."""
    operations: tuple[str, ...] = ()
    """Those that ggml no longer computes."""
    failure: str | None = None
    """Why ours were wanted and are not in use."""

    @property
    def read_weights_as_stored(self) -> bool:
        """Whether ggml should not repack weights. Its kernels for AMX are left theirs."""
        return "MUL_MAT" in self.operations and "AMX_INT8" not in library().features


_GGML = Kernels("ggml")
_in_use = _GGML


def in_use() -> Kernels:
    return _in_use


def use(choice: str) -> Kernels:
    """Chooses for the whole process, before its models load. `choice` is `--kernels`."""
    global _in_use
    is_wanted = choice != "ggml"
    if not (is_wanted or _in_use.operations):
        _in_use = _GGML
    elif isinstance(hook := _tested_hook(), str):
        _in_use = Kernels("ggml", failure=hook)
    else:
        hook.enable(is_wanted)
        _in_use = Kernels(hook.name, hook.operations) if is_wanted else _GGML
    return _in_use


@functools.cache
def _tested_hook() -> Hook | str:
    try:
        hook = Hook(library())
        selftest.run(hook)
    except Unavailable as failure:
        log.warning("Using ggml's slower CPU kernels in place of Ingle's: %s.", failure)
        return str(failure)
    return hook
