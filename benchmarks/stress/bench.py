"""What each part works with: a scratch folder, servers in it, and a tally of its checks."""

from tests.support.chat.conversations import CAPABLE
from tests.support.server.process import serving
from tests.support.worker.scripted_worker import scripted_model

MARKERS = ("<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>")


class Bench:
    def __init__(self, folder, options):
        self.folder = folder
        self.options = options
        self.failures = 0
        self.variables = {"HF_HOME": folder / "huggingface"}
        self.prefix = ()
        """Of the command that starts a server."""

    def check(self, holds, claim):
        self.failures += not holds
        print(f"  {'ok    ' if holds else 'FAILED'} {claim}", flush=True)

    def note(self, text):
        print(f"         {text}", flush=True)

    def scripted(self, *flags, **traits):
        """A server whose scripted models are the default one and `second`."""
        first, second = (
            scripted_model(self.folder / name, template=CAPABLE, markers=MARKERS, **traits)
            for name in ("first.gguf", "second.gguf")
        )
        return self._serving(first, second, flags, scripted=True)

    def chosen(self, *flags):
        """The same with the real models, if any were given."""
        if not (models := [path.absolute() for path in self.options.model]):
            return self.scripted(*flags)
        return self._serving(models[0], models[-1], ("--threads", 1, *flags), scripted=False)

    def _serving(self, first, second, flags, scripted):
        models = ("--model", first, "--alias", f"second={second}")
        how = {"scripted": scripted, "variables": self.variables, "prefix": self.prefix}
        return serving(self.folder, *models, *flags, **how)
