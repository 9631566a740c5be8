"""What loads, with what memory and number format, and what is refused."""

import json
import shutil

import pytest

from ingle.backends.contract import InsufficientMemory
from ingle.engine.runner import Chunk
from ingle.errors import LoadError
from ingle.types import Memory
from tests.support.backends.adapters import peft_adapter, random_changes
from tests.support.backends.conversion import edit_weights
from tests.support.backends.memory_budget import Unbounded
from tests.support.backends.models import hub_folder, smol_folder, tiny_folder, write_json
from tests.support.backends.runner_contract import asked, text
from tests.support.backends.torch_models import open_backend, plain_logits, random_model, subject_of
from tests.support.engine.driver import Engine, sequence
from tests.support.server.process import COMPLETIONS, serving, text_of, user

pytestmark = pytest.mark.reference

OWN_CODE = """
from pathlib import Path
from transformers import LlamaConfig, LlamaForCausalLM

Path({sign!r}).touch()

class OwnConfig(LlamaConfig):
    model_type = "own"

class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig
"""


def refusal(folder, budget=None, **options):
    with pytest.raises(LoadError) as caught:
        open_backend(folder, budget, **options)
    assert "\n" not in caught.value.message
    return caught.value.message


def last_logits(backend, tokens):
    return backend.runner.forward([Chunk(0, 0, tokens, 1)])[0][0]


def edit_config(folder, **changes):
    write_json(folder / "config.json", json.loads((folder / "config.json").read_text()) | changes)


class Tight(Unbounded):
    def __init__(self, size):
        super().__init__()
        self.left = size

    def claim(self, least, wanted, gpu_free=None):
        if least.host > self.left:
            raise InsufficientMemory("Too little memory.", Memory(self.left))
        granted = min(wanted.host, self.left)
        self.left -= granted
        return Memory(granted)


def test_memory_is_claimed_and_decides_the_context_and_the_number_format(tmp_path):
    model, budget = random_model(tmp_path, "llama"), Unbounded()
    weights, options = 4 * model.num_parameters(), {"prefill_step_size": 32}
    whole = open_backend(tmp_path, budget, **options)
    (first, _), *_, (least, state) = budget.claims
    assert first == Memory(weights)
    assert least == state  # other models make way for a context that can be had
    assert state.host >= 2048 * 2 * 2 * 16 * 4  # cells, layers, keys and values, width, bytes
    assert whole.placement.memory == Memory(weights + state.host)
    assert (whole.placement.backend, whole.placement.layers) == ("transformers", 2)

    cut = open_backend(tmp_path, Tight(weights + state.host * 3 // 4), **options)
    assert cut.runner.limits.cells == 1536
    assert cut.state_key == whole.state_key
    narrow = open_backend(tmp_path, Tight(weights - 1), context=64, **options)
    assert narrow.state_key != whole.state_key
    assert last_logits(narrow, text(9)) == pytest.approx(last_logits(whole, text(9)), abs=0.1)
    assert "Too little" in refusal(tmp_path, Tight(weights + 1000), context=2048)
    assert "--quantize 4bit" in refusal(tmp_path, Tight(1000))


def test_the_context_ends_where_the_positions_do(tmp_path, caplog):
    random_model(tmp_path, "gpt2", max_position_embeddings=64)
    assert open_backend(tmp_path, context=4096).runner.limits.cells == 64
    assert "positions for 64 tokens" in caplog.text


def test_longrope_keeps_one_set_of_factors(tmp_path):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [8.0] * 4}
    sizes = {"original_max_position_embeddings": 32, "max_position_embeddings": 256}
    model = random_model(tmp_path, "phi3", rope_parameters=rope, **sizes)
    short = open_backend(tmp_path)
    assert short.runner.limits.cells == 32
    assert last_logits(short, text(20)) == pytest.approx(
        plain_logits(model, text(20))[-1], abs=1e-3
    )
    subject = subject_of(tmp_path, model)
    with subject.serving(context=256, prefill_step_size=8, decode_concurrency=1) as engine:
        long = asked(text(50))
        engine.run(long)
        subject.assert_fresh(engine, long)


@pytest.mark.parametrize("quantize", ["4bit", "8bit"])
def test_bitsandbytes_with_an_adapter(tmp_path, quantize, recwarn, caplog):
    import peft
    from transformers import AutoModelForCausalLM, BitsAndBytesConfig

    folder = tiny_folder(tmp_path / "model")
    changes = random_changes(folder)
    adapter = peft_adapter(tmp_path / "lora", changes)
    exact, rounded = open_backend(folder), open_backend(folder, quantize=quantize)
    assert rounded.state_key != exact.state_key
    assert rounded.placement.memory.host < exact.placement.memory.host
    rounded.runner.bind(0, rounded.read_adapter(adapter), ())
    logits = last_logits(rounded, text(9))
    assert not [warning for warning in recwarn if "bitsandbytes" in warning.filename]
    assert not caplog.records

    nf4 = {"bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True}
    config = BitsAndBytesConfig(**{f"load_in_{quantize}": True}, **nf4)
    model = AutoModelForCausalLM.from_pretrained(folder, quantization_config=config)
    expected = plain_logits(peft.PeftModel.from_pretrained(model, adapter), text(9))[-1]
    assert logits == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("kind", "targets"), [("llama", "all-linear"), ("gpt2", ["c_attn"])])
def test_adapters_give_the_logits_of_peft_beside_the_plain_model(tmp_path, kind, targets):
    import peft

    folder, models = tmp_path / "model", {}
    for rank in (0, 2, 4):
        models[rank] = random_model(folder, kind)
        if rank:
            settings = {"init_lora_weights": False, "fan_in_fan_out": kind == "gpt2"}
            config = peft.LoraConfig(r=rank, target_modules=targets, **settings)
            models[rank] = peft.get_peft_model(models[rank], config).eval()
            models[rank].save_pretrained(tmp_path / str(rank))
    backend = open_backend(folder)
    engine = Engine(backend.runner)
    adapters = {rank: backend.read_adapter(tmp_path / str(rank)) for rank in (2, 4)}
    for _ in range(2):
        sequences = {rank: asked(text(20), adapter=adapters.get(rank)) for rank in models}
        engine.run(*sequences.values())
        for rank, each in sequences.items():
            subject_of(folder, models[rank]).assert_fresh(engine, each)
    assert len({engine.scores(each)[0] for each in sequences.values()}) == 3


def test_an_adapter_of_another_model_is_refused(tmp_path):
    backend = open_backend(tiny_folder(tmp_path / "model"))
    other = random_changes(tiny_folder(tmp_path / "other", hidden_size=32))
    with pytest.raises(LoadError, match="made for another model"):
        backend.read_adapter(peft_adapter(tmp_path / "lora", other))


def test_a_models_own_code_runs_only_when_trusted(tmp_path, monkeypatch):
    folder, sign = tiny_folder(tmp_path / "model"), tmp_path / "ran"
    monkeypatch.setattr(
        "transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "code")
    )
    expected = last_logits(open_backend(folder), text(9))
    (folder / "own.py").write_text(OWN_CODE.format(sign=str(sign)))
    edit_config(
        folder, auto_map={"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    )
    open_backend(folder)  # the library has code of its own for this type
    edit_config(folder, model_type="own")
    assert "--trust-remote-code" in refusal(folder)
    assert not sign.exists()
    assert last_logits(open_backend(folder, trust_remote_code=True), text(9)) == pytest.approx(
        expected
    )
    assert sign.exists()


def test_pickled_weights_are_read_only_when_trusted(tmp_path):
    import torch

    model = random_model(tmp_path, "llama")
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    assert "--trust-remote-code" in refusal(tmp_path)
    logits = last_logits(open_backend(tmp_path, trust_remote_code=True), text(9))
    assert logits == pytest.approx(plain_logits(model, text(9))[-1], abs=1e-3)


@pytest.mark.parametrize(
    ("damage", "sign"),
    [
        (lambda folder: edit_weights(folder, lambda all: all.pop("lm_head.weight")), "lm_head"),
        (lambda folder: edit_config(folder, intermediate_size=96), "another shape"),
        (lambda folder: edit_config(folder, model_type="novel"), "model type 'novel'"),
        (lambda folder: edit_config(folder, model_type="t5"), "does not read its prompt in order"),
        (lambda folder: edit_config(folder, model_type="vit"), "does not write text"),
        (lambda folder: edit_config(folder, is_causal=False), "cannot write text token by token"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"short"), "cannot load"),
        (lambda folder: (folder / "tokenizer.json").write_text("{}"), "tokenizer.json"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer"),
    ],
)
def test_a_model_that_would_run_wrong_is_refused(tmp_path, damage, sign):
    damage(tiny_folder(tmp_path))
    assert sign in refusal(tmp_path)


def test_a_config_cannot_ask_for_a_kernel_from_the_hub(tmp_path):
    edit_config(tiny_folder(tmp_path), attn_implementation="nobody/attention")
    assert open_backend(tmp_path).runner._network.model.config._attn_implementation == "sdpa"


def test_a_model_that_bitsandbytes_has_quantised_already(tmp_path):
    first = open_backend(tiny_folder(tmp_path / "plain"), quantize="8bit")
    first.runner._network.model.save_pretrained(tiny_folder(tmp_path / "saved"))
    logits = last_logits(open_backend(tmp_path / "saved"), text(9))
    assert logits == pytest.approx(last_logits(first, text(9)), abs=1e-3)
    assert "quantised already" in refusal(tmp_path / "saved", quantize="4bit")


def test_some_gpu_layers_are_refused_and_none_is_the_cpu(tmp_path):
    assert "--gpu-layers" in refusal(tiny_folder(tmp_path), gpu_layers=3)
    assert open_backend(tmp_path, gpu_layers=0).placement.gpu_layers == 0


def test_a_tokenizer_in_the_older_files(tmp_path):
    tokenizer = json.loads((tiny_folder(tmp_path) / "tokenizer.json").read_text())["model"]
    expected = open_backend(tmp_path).vocabulary.encode("at the end")
    (tmp_path / "tokenizer.json").unlink()
    write_json(tmp_path / "vocab.json", tokenizer["vocab"])
    write_json(tmp_path / "tokenizer_config.json", {"tokenizer_class": "GPT2Tokenizer"})
    (tmp_path / "merges.txt").write_text("\n".join(["#version: 0.2", *tokenizer["merges"]]))
    assert open_backend(tmp_path).vocabulary.encode("at the end") == expected


@pytest.mark.parametrize("quantize", ["4bit", "8bit"])
def test_a_real_model_still_answers_when_quantised(quantize):
    backend = open_backend(smol_folder(), quantize=quantize, context=64)
    prompt = backend.vocabulary.encode("One, two, three,")
    (reply,) = Engine(backend.runner).run(sequence(prompt, 1))
    assert backend.vocabulary.piece(reply[0]) == b" four"


def test_a_model_that_does_not_convert_comes_here_and_is_drafted_for_by_ggml(tmp_path):
    target = tiny_folder(tmp_path / "target", hidden_act="gelu")
    draft = shutil.copytree(target, tmp_path / "draft")
    edit_config(draft, hidden_act="silu")
    with serving(tmp_path, "--model", target, "--draft-model", draft, "--threads", 1) as server:
        asked = {"messages": user("Hello"), "cache": False, "max_tokens": 30}
        assert text_of(server.reply(**asked)) == text_of(server.reply(**asked, num_draft_tokens=0))
        assert "Trying the transformers backend" in server.log
        assert [file.name[:5] for file in tmp_path.glob("home/converted/*.gguf")] == ["draft"]


def test_distilgpt2_gives_what_generate_gives(tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = hub_folder("distilbert/distilgpt2", "generation_config.json")
    tokenizer, prompt = AutoTokenizer.from_pretrained(folder), "The ferry left at dawn and"
    inputs = tokenizer(prompt, return_tensors="pt")
    tokens = AutoModelForCausalLM.from_pretrained(folder).generate(**inputs, max_new_tokens=8)
    with serving(tmp_path, "--model", folder, "--threads", 1) as server:
        reply = server.reply(COMPLETIONS, prompt=prompt, max_tokens=8)
    assert prompt + text_of(reply) == tokenizer.decode(tokens[0])
