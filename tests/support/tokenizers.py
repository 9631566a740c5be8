"""Small tokenizers of each kind, made by the tokenizers library, and awkward texts for them."""

import random

from tests.support.models import CONTROL_TOKENS

# fmt: off
PIECES = [
    " ", " ", "  ", "     ", "\n", "\n\n", "\r\n", "\r", "\t", "\xa0", "\u3000", "\u2028",
    "the", "The", "HTTP", "camelCase", "don", "'t", "'s", "'LL", "’re",
    "1", "23", "4567", "٣", "½", "!", "...", "==", "/", "_", "<", ">",
    "😀", "👩\u200d👧", "中文", "日本語", "한국", "\0", "\x01", "\x1b", "\x7f", "\x85", "\ufeff",
    *CONTROL_TOKENS,
]
# fmt: on
MARKS = ["e\u0301", "नमस्ते", "ที่", "é", "Éa", "привет", "миР"]
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEKKEN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def awkward(pieces, seed=0):
    chance = random.Random(seed)
    return ["".join(chance.choices(pieces, k=chance.randint(1, 12))) for _ in range(1500)]


def trained(pre_tokenizer, alphabet):
    """Merges learnt without splitting into words, so that any split in the wrong place shows."""
    from tokenizers import Tokenizer, models, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = trainers.BpeTrainer(
        vocab_size=1500, special_tokens=list(CONTROL_TOKENS), initial_alphabet=alphabet
    )
    pieces = [piece for piece in PIECES + MARKS if piece not in CONTROL_TOKENS]
    if not alphabet:  # these are left to the byte fallback
        pieces = [piece for piece in pieces if piece not in ("\0", "😀", "한국")]
    tokenizer.train_from_iterator(awkward(pieces, seed=1), trainer)
    return tokenizer


def byte_level(kind):
    from tokenizers import Regex, normalizers
    from tokenizers.pre_tokenizers import ByteLevel, Digits, Sequence, Split
    from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

    only_bytes = ByteLevel(add_prefix_space=False, use_regex=False)
    gpt2 = ByteLevel(add_prefix_space=False)
    tokenizer = trained(only_bytes, ByteLevel.alphabet())
    patterns = {"llama 3": LLAMA3, "lfm2": LLAMA3, "qwen2": PRETOKENIZE_REGEX, "tekken": TEKKEN}
    if kind in patterns:
        tokenizer.pre_tokenizer = Sequence([Split(Regex(patterns[kind]), "isolated"), only_bytes])
    else:
        tokenizer.pre_tokenizer = Sequence([Digits(True), gpt2]) if kind == "smollm" else gpt2
    tokenizer.model.ignore_merges = kind in ("llama 3", "tekken")
    if kind == "qwen2":
        tokenizer.normalizer = normalizers.NFC()
    return tokenizer


def sentencepiece(kind):
    from tokenizers import Tokenizer, models
    from tokenizers.normalizers import Prepend, Replace, Sequence
    from tokenizers.pre_tokenizers import Metaspace, Split
    from transformers.convert_slow_tokenizer import generate_merges

    vocabulary = trained(Metaspace(prepend_scheme="never", split=False), []).get_vocab()
    # As published files are made: every way to join two pieces into a third is a merge.
    merges = generate_merges(vocabulary, [(text, -index) for text, index in vocabulary.items()])
    vocabulary |= {f"<0x{byte:02X}>": len(vocabulary) + byte for byte in range(256)}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, byte_fallback=True))
    tokenizer.add_special_tokens(list(CONTROL_TOKENS))
    if kind == "llama 2":
        tokenizer.normalizer = Sequence([Prepend("▁"), Replace(" ", "▁")])
    elif kind == "gemma 3":
        tokenizer.normalizer = Replace(" ", "▁")
        tokenizer.pre_tokenizer = Split(" ", "merged_with_previous")
    else:
        tokenizer.pre_tokenizer = Metaspace(prepend_scheme=kind, split=False)
    return tokenizer
