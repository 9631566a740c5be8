"""Real `.litertlm` files: SmolLM2-135M, and a tiny random Gemma 4 that takes images.

`python -m tests.support.backends.litert_model` exports them to a lasting cache, in some minutes.
"""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import platformdirs
import xxhash
from filelock import FileLock

from tests.support.backends.models import smol_folder

CONTEXT = 1024
_GEMMA_SCRIPT = Path(__file__).with_name("tiny_gemma4.py")
_TORCH = "torch==2.13.0"
_EXPORTER = ("litert-torch==0.10.0", "transformers==5.14.1", "tensorflow-cpu==2.22.0")
_FLAGS = (
    "--prefill_lengths=[128]",
    f"--cache_length={CONTEXT}",
    "--litert_lm_model_type_override=qwen2p5",  # so that the library reads <tool_call>
)
# ChatML for content that comes as a list of parts, with tools in the manner of Qwen.
_TEMPLATE = (
    "{# The exporter declares a channel for thoughts if it finds <think> here. #}"
    "{% if tools %}<|im_start|>system\nTools:"
    "{% for tool in tools %}\n\n{{ tool | tojson }}{% endfor %}<|im_end|>\n{% endif %}"
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}"
    "{% elif message.content %}{% for part in message.content %}"
    "{% if part.type == 'text' %}{{ part.text }}{% else %}{{ part.response }}{% endif %}"
    "{% endfor %}{% endif %}"
    "{% for call in message.tool_calls or [] %}"
    "<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}"
    "<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def smol_litertlm() -> Path:
    return _exported()[0]


def gemma_litertlm() -> Path:
    return _exported()[1]


def _exported():
    folder = platformdirs.user_cache_path("ingle-tests", ensure_exists=True)

    def file_for(name, *recipe):
        digest = xxhash.xxh64_hexdigest(repr((_EXPORTER, *recipe)).encode())
        return folder / f"{name}-{digest}.litertlm"

    exports = {
        file_for("smollm2-135m", _FLAGS, _TEMPLATE): _smol_command,
        file_for("tiny-gemma4", _GEMMA_SCRIPT.read_text()): _gemma_command,
    }
    with FileLock(folder / "litertlm.lock"), tempfile.TemporaryDirectory(dir=folder) as scratch:
        if missing := [file for file in exports if not file.exists()]:
            programs = _install(Path(scratch))
            for file in missing:
                output = Path(scratch) / file.stem
                command = exports[file](programs, Path(scratch), output)
                subprocess.run(command, check=True, stdout=sys.stderr)
                next(output.glob("*.litertlm")).replace(file)
    return list(exports)


def _install(scratch):
    """The exporter needs an older transformers, and 3.5 GB: it gets an environment of its own."""
    venv.create(scratch / "env", with_pip=True)
    programs = scratch / "env" / "bin"
    # torch goes first, or another package would choose its version.
    for packages in ([_TORCH], [_TORCH, *_EXPORTER]):
        subprocess.run([programs / "pip", "install", "-q", "--no-compile", *packages], check=True)
    return programs


def _smol_command(programs, scratch, output):
    template = scratch / "template.jinja"
    template.write_text(_TEMPLATE)
    command = [programs / "litert-torch", "export_hf", f"--model={smol_folder()}", *_FLAGS]
    return [*command, f"--output_dir={output}", f"--jinja_chat_template_override={template}"]


def _gemma_command(programs, scratch, output):
    return [programs / "python", "-P", _GEMMA_SCRIPT, scratch / "gemma", output]


if __name__ == "__main__":
    print(*_exported(), sep="\n")
