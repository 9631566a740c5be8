"""Small tokenizers of each kind, made by the tokenizers library, and awkward texts for them."""

import functools
import random

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from tokenizers.pre_tokenizers import ByteLevel, Digits, Metaspace, Sequence, Split

from tests.support.backends.models import CONTROL_TOKENS

# fmt: off
PIECES = [
    " ", " ", "  ", "     ", "\n", "\n\n", "\r\n", "\r", "\t", "\xa0", "\u3000", "\u2028",
    "the", "The", "HTTP", "camelCase", "don", "'t", "'s", "'LL", "’re",
    "1", "23", "4567", "٣", "½", "!", "...", "==", "/", "_", "<", ">",
    "😀", "👩\u200d👧", "中文", "日本語", "한국", "\0", "\x01", "\x1b", "\x7f", "\x85", "\ufeff",
    *CONTROL_TOKENS,
]
MARKS = [
    "e\u0301", "é", "Éa", "привет", "миР", "ΟΔΟΣ", "İ", "ǅ", "ﬁ", "Ｆｕ", "Tiếng", "Việt",
    "नमस्ते", "हिन्दी", "ที่", "สวัสดี", "বাংলা", "தமிழ்", "ខ្មែរ", "မြန်မာ", "བོད", "አማርኛ",
    "مَرْحَبًا", "שָׁלוֹם", "\u1112\u1161\u11ab", "\x1c", "\u200c", "\U00010d50", "\U0001ccf0",
]
# fmt: on
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEKKEN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_PATTERNS = {
    "llama 3": LLAMA3,
    "lfm2": LLAMA3,
    "qwen2": LLAMA3.replace("{1,3}", ""),
    "tekken": TEKKEN,
    "unheard of": r"\p{Han}|\p{N}{2}|\S+",
}
_ONLY_BYTES = ByteLevel(add_prefix_space=False, use_regex=False)


def awkward(pieces, seed=0, count=1500):
    chance = random.Random(seed)
    return ["".join(chance.choices(pieces, k=chance.randint(1, 12))) for _ in range(count)]


def _corpus(*left_out):
    pieces = [piece for piece in PIECES + MARKS if piece not in (*CONTROL_TOKENS, *left_out)]
    return awkward(pieces, seed=1)


@functools.cache
def _trained(byte_level):
    """Merges learnt without splitting into words, so that any split in the wrong place shows."""
    tokenizer = Tokenizer(models.BPE())
    unsplit = Metaspace(prepend_scheme="never", split=False)
    tokenizer.pre_tokenizer = _ONLY_BYTES if byte_level else unsplit
    trainer = trainers.BpeTrainer(
        vocab_size=1500,
        special_tokens=list(CONTROL_TOKENS),
        initial_alphabet=ByteLevel.alphabet() if byte_level else [],
        show_progress=False,
    )
    left_to_byte_fallback = () if byte_level else ("\0", "😀", "한국")
    tokenizer.train_from_iterator(_corpus(*left_to_byte_fallback), trainer)
    return tokenizer.to_str()


def byte_level(kind):
    gpt2 = ByteLevel(add_prefix_space=kind == "spaced")
    tokenizer = Tokenizer.from_str(_trained(True))
    if kind in _PATTERNS:
        tokenizer.pre_tokenizer = Sequence([Split(Regex(_PATTERNS[kind]), "isolated"), _ONLY_BYTES])
    else:
        tokenizer.pre_tokenizer = Sequence([Digits(True), gpt2]) if kind == "smollm" else gpt2
    tokenizer.model.ignore_merges = kind in ("llama 3", "tekken")
    if kind == "qwen2":
        tokenizer.normalizer = normalizers.NFC()
    return tokenizer


def sentencepiece(kind):
    vocabulary = Tokenizer.from_str(_trained(False)).get_vocab()
    # As published files are made: every way to join two pieces into a third is a merge.
    halves = (
        (text[:cut], text[cut:])
        for text in sorted(vocabulary, key=vocabulary.get)
        for cut in range(1, len(text))
    )
    merges = [pair for pair in halves if set(pair) <= vocabulary.keys()]
    vocabulary |= {f"<0x{byte:02X}>": len(vocabulary) + byte for byte in range(256)}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, byte_fallback=True))
    tokenizer.add_special_tokens(list(CONTROL_TOKENS))
    escape = normalizers.Replace(" ", "▁")
    if kind == "llama 2":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), escape])
    elif kind == "gemma 3":
        tokenizer.normalizer, tokenizer.pre_tokenizer = escape, Split(" ", "merged_with_previous")
    else:
        tokenizer.pre_tokenizer = Metaspace(prepend_scheme=kind, split=False)
    return tokenizer


def unigram(kind="xlm-r"):
    """With XLM-RoBERTa's control tokens and frame, and a normalizer that is like its own."""
    control, chance = ["<s>", "<pad>", "</s>", "<unk>"], random.Random(0)
    known = sorted(Tokenizer.from_str(_trained(False)).get_vocab().keys() - {*CONTROL_TOKENS})
    known = dict.fromkeys([*known, *"abcdefghijklmnopqrstuvwxyz,?"])
    pieces = [(text, 0.0) for text in control] + [(t, chance.uniform(-9, -5)) for t in known]
    tokenizer = Tokenizer(models.Unigram(pieces, unk_id=3))
    tokenizer.add_special_tokens(control)
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = Sequence([pre_tokenizers.WhitespaceSplit(), Metaspace()])
    if kind == "stripping":
        tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Strip()])
        tokenizer.pre_tokenizer = Metaspace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return tokenizer
