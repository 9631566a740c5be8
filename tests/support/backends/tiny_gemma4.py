"""Exports a random Gemma 4 that takes images. The exporter's Python runs it: FOLDER OUTPUT."""

import sys
from pathlib import Path

import sentencepiece
import torch
import transformers
from litert_torch.generative.export_hf.core import export_lib
from litert_torch.generative.export_hf.export import export
from tokenizers import Tokenizer, models

MARKERS = {
    "sot_token": "<|turn>",
    "eot_token": "<turn|>",
    "boi_token": "<|image>",
    "eoi_token": "<image|>",
    "image_token": "<|image|>",
    "stc_token": "<|tool_call>",
    "etc_token": "<tool_call|>",
    "str_token": "<|tool_response>",
    "escape_token": '<|"|>',
    "soc_token": "<|channel>",
    "eoc_token": "<channel|>",
}
WIDTHS = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2, "head_dim": 32}
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}<|turn>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}"
    "{% else %}{% for part in message.content %}"
    "{{ '<|image|>' if part.type == 'image' else part.text }}{% endfor %}{% endif %}"
    "<turn|>\n{% endfor %}{% if add_generation_prompt %}<|turn>assistant\n{% endif %}"
)

folder, output = map(Path, sys.argv[1:])
folder.mkdir()
sentencepiece.SentencePieceTrainer.train(
    sentence_iterator=iter([" ".join(map(chr, range(33, 127))), "the model and the user"]),
    model_prefix=folder / "pieces",
    model_type="bpe",
    vocab_size=384,
    byte_fallback=True,
    add_dummy_prefix=False,
    remove_extra_whitespaces=False,
    normalization_rule_name="identity",
    user_defined_symbols=[*MARKERS.values(), "<table>"],
    bos_piece="<bos>",
    eos_piece="<eos>",
    minloglevel=2,
)
pieces = sentencepiece.SentencePieceProcessor(str(folder / "pieces.model"))
ids = {pieces.id_to_piece(token): token for token in range(len(pieces))}
transformers.PreTrainedTokenizerFast(
    tokenizer_object=Tokenizer(models.BPE(ids, [])),
    bos_token="<bos>",
    eos_token="<eos>",
    extra_special_tokens=MARKERS,
).save_pretrained(folder)
transformers.Gemma4ImageProcessorPil().save_pretrained(folder)

text = {
    "vocab_size": len(ids),
    "vocab_size_per_layer_input": len(ids),
    "hidden_size_per_layer_input": 32,
    "num_hidden_layers": 2,
    "num_key_value_heads": 1,
    "global_head_dim": 32,
    "layer_types": ["sliding_attention", "full_attention"],
    "tie_word_embeddings": False,
    "initializer_range": 0.2,
}
config = transformers.Gemma4Config(
    text_config=WIDTHS | text,
    # The exporter takes the encoder to be as wide as a patch has values.
    vision_config=WIDTHS | {"hidden_size": 768, "num_hidden_layers": 1, "num_key_value_heads": 2},
    image_token_id=ids["<|image|>"],
    boi_token_id=ids["<|image>"],
    eoi_token_id=ids["<image|>"],
    tie_word_embeddings=False,
)
torch.manual_seed(0)
model = transformers.Gemma4ForConditionalGeneration(config)
model.generation_config.eos_token_id = [ids["<eos>"], ids["<turn|>"]]
model.save_pretrained(folder)

(folder / "template.jinja").write_text(TEMPLATE)
# This one needs no torchvision.
export_lib.transformers.AutoImageProcessor = transformers.Gemma4ImageProcessorPil
export(
    str(folder),
    str(output),
    task="image_text_to_text",
    prefill_lengths=[128],
    cache_length=1024,
    externalize_embedder=True,
    tokenizer_path_override=str(folder / "pieces.model"),
    jinja_chat_template_override=str(folder / "template.jinja"),
)
