"""Makes a tokenizer of the tokenizers library from a model's files, as transformers would."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors

from ingle.fileformats.configs import Spelling, TokenizerConfig, read_optional
from ingle.fileformats.model_folder import damaged, read_json, read_text, unsupported
from ingle.machine import return_freed_memory

# Each call has one text, so the library's pool of threads would only idle.
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

_OLDER_FILES = ("tokenizer.model", "sentencepiece.bpe.model", "vocab.json", "tekken.json")
_ROLES = ("bos_token", "eos_token", "unk_token", "pad_token")
_BERT_CLASSES = ("BertTokenizer", "BertTokenizerFast")


class _Bert(BaseModel):
    """BERT's part of tokenizer_config.json."""

    tokenizer_class: str | None = None
    do_lower_case: bool = True
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool = True
    cls_token: Spelling = "[CLS]"
    sep_token: Spelling = "[SEP]"
    unk_token: Spelling = "[UNK]"
    pad_token: Spelling = "[PAD]"
    mask_token: Spelling = "[MASK]"


def read_settings(folder: Path) -> TokenizerConfig:
    settings = read_optional(TokenizerConfig, folder / "tokenizer_config.json")
    older = read_optional(TokenizerConfig, folder / "special_tokens_map.json")
    unset = [role for role in _ROLES if role not in settings.model_fields_set]
    return settings.model_copy(update={role: getattr(older, role) for role in unset})


def read_tokenizer(folder: Path, size: int, description: str | None = None) -> Tokenizer:
    """With the tokens that tokenizer_config.json adds. The model has rows for `size` tokens.

    `description` stands in for tokenizer.json, in a folder that has only older files.
    """
    tokenizer = parsed(description, folder) if description else _from_files(folder)
    settings, added = read_settings(folder), tokenizer.get_added_tokens_decoder()
    further = sorted(settings.added_tokens_decoder.items())
    tokenizer.add_tokens([AddedToken(**t.model_dump()) for i, t in further if i not in added])
    added = tokenizer.get_added_tokens_decoder()
    for role in _ROLES:
        spelling = getattr(settings, role)
        if spelling and (token := tokenizer.token_to_id(spelling)) is not None:
            entry = added.get(token) or AddedToken(spelling, normalized=False)
            tokenizer.add_special_tokens([entry])
    # No text gives a special token, so none gives one that has no row, such as the image token
    # of a text-only Gemma.
    tokenizer.add_special_tokens([entry for token, entry in added.items() if token >= size])
    return tokenizer


def parsed(description: str, source: Path) -> Tokenizer:
    """From the text of a tokenizer.json, without the settings that are meant for training."""
    try:
        tokenizer = Tokenizer.from_str(description)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_batch(["a", ("a", "a")])  # a faulty post-processor only shows in use
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # the library has no narrower class, and it may panic
        raise damaged(source, " ".join(str(error).split())) from error
    return_freed_memory()  # parsing leaves a kilobyte behind for each token
    if isinstance(tokenizer.model, models.BPE):
        tokenizer.model.dropout = None
    return tokenizer


def wordpiece(
    pieces: Mapping[str, int],
    *,
    start: str,
    end: str,
    unknown: str,
    control: Iterable[str],
    lowercase: bool,
    strip_accents: bool | None,
) -> Tokenizer:
    """BERT's tokenizer. The named tokens must be among the `pieces`."""
    tokenizer = Tokenizer(models.WordPiece(dict(pieces), unk_token=unknown))
    normalizer = normalizers.BertNormalizer(strip_accents=strip_accents, lowercase=lowercase)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing((end, pieces[end]), (start, pieces[start]))
    tokenizer.add_special_tokens([start, end, unknown, *control])
    return tokenizer


def _from_files(folder: Path) -> Tokenizer:
    file = folder / "tokenizer.json"
    if file.exists() or not (folder / "vocab.txt").exists():
        for name in _OLDER_FILES:
            if not file.exists() and (folder / name).exists():
                raise unsupported(f"a tokenizer that has a {name} but no {file.name}")
        tokenizer = parsed(read_text(file), file)
    else:
        tokenizer = _from_lines(folder / "vocab.txt")
    if isinstance(normalizer := tokenizer.normalizer, normalizers.BertNormalizer):
        # As in transformers, tokenizer_config.json has the last word on these.
        settings = read_optional(_Bert, folder / "tokenizer_config.json")
        given = settings.model_dump(exclude_unset=True)
        normalizer.lowercase = given.get("do_lower_case", normalizer.lowercase)
        normalizer.strip_accents = given.get("strip_accents", normalizer.strip_accents)
        apart = given.get("tokenize_chinese_chars", normalizer.handle_chinese_chars)
        normalizer.handle_chinese_chars = apart
    return tokenizer


def _from_lines(file: Path) -> Tokenizer:
    settings = read_optional(_Bert, file.with_name("tokenizer_config.json"))
    if settings.tokenizer_class not in (None, *_BERT_CLASSES):
        raise unsupported(f"the tokenizer {settings.tokenizer_class!r}")
    if read_json(file.with_name("added_tokens.json"), optional=True):
        raise unsupported("a vocab.txt with added tokens")
    lines = read_text(file).removesuffix("\n").split("\n")
    pieces = {line: index for index, line in enumerate(lines)}

    def required(spelling: str | None) -> str:
        if spelling is None or spelling not in pieces:
            raise unsupported(f"a WordPiece vocabulary that lacks {spelling!r}")
        return spelling

    return wordpiece(
        pieces,
        start=required(settings.cls_token),
        end=required(settings.sep_token),
        unknown=required(settings.unk_token),
        control=[one for one in (settings.pad_token, settings.mask_token) if one and one in pieces],
        lowercase=settings.do_lower_case,
        strip_accents=settings.strip_accents,
    )
