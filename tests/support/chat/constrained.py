"""Replies made under a constraint without a model: from a given text, or at random."""

import json
import os
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from jsonschema import Draft202012Validator, validators

from ingle.chat.constraints.builder import ConstraintBuilder, marker_tokens
from ingle.chat.constraints.structure import chat_structure, constrained
from ingle.chat.formats.reasoning import between_tags
from ingle.chat.formats.table import CALL_FORMATS, GENERIC, REASONING_FORMATS
from ingle.chat.output.parser import ReplyParser
from ingle.chat.schemas.validator import fault_of
from ingle.engine.sampling.masks import unpacked
from ingle.types import Chat, Constraint
from tests.support.chat.templates import OWN, formats_of
from tests.support.chat.vocabulary import ByteVocabulary

FORMATS = {calls.name: calls for calls in (*CALL_FORMATS, GENERIC)}
FORMATS |= {name: formats_of(OWN[name])[0] for name in ("GLM 4.7", "Kimi", "MiniMax M1", "made up")}
THOUGHTS = {reasoning_format.name: reasoning_format for reasoning_format in REASONING_FORMATS}
THOUGHTS["think tags"] = between_tags("<think>", "</think>")
SPELLINGS = ("control", "added", "text")
_TAG = re.compile(r"｜DSML｜|\]<\]minimax\[>\[|<(?!/?｜DSML)[^<>\s=]+>|\[/?[A-Z_]+\]")


def tags_in(texts):
    """The parts of markup for which real vocabularies have tokens."""
    return set(_TAG.findall(" ".join(texts)))


class Model:
    """A model's formats, and a vocabulary that has their tags as `spelling` says."""

    def __init__(self, calls="generic", reasoning_format=None, spelling="control"):
        self.calls, self.reasoning_format = FORMATS[calls], THOUGHTS.get(reasoning_format)
        markup = (
            *self.calls.markup,
            *(self.reasoning_format.markup if self.reasoning_format else ()),
        )
        tags = sorted(tags_in(markup))
        # Tokens that reach across the borders of markup, as real vocabularies have.
        phrases = {part for text in markup for part in re.split(r"\$[a-z]+", text)}
        words = sorted((phrases | {'",', '"}', '"]', "},", ">{", ">\n", "\n<", ' "'}) - {*tags, ""})
        self.vocabulary = ByteVocabulary(
            ("<|other|>", *(tags if spelling == "control" else ()), "<|stop|>"),
            added=tags if spelling == "added" else (),
            words=[*words, *(tags if spelling == "text" else ())],
        )
        self.constraints = ConstraintBuilder(
            self.vocabulary, marker_tokens(self.vocabulary, markup)
        )

    def structure(self, *tools, prompt="", constraint=None, **fields):
        chat = Chat((), tools, **fields)
        return constrained(
            chat_structure(chat, self.calls, self.reasoning_format, prompt), constraint
        )

    def constraint(self, structure):
        return self.constraints.constraint(structure)

    def accepts(self, structure, text):
        return accepts(self.constraint(structure), self.vocabulary, text)

    def ramble(self, structure, seed, limit=3000):
        return ramble(self.constraint(structure), self.vocabulary, seed, limit)


model = cache(Model)


def answer(schema):
    return model().structure(constraint=Constraint("json_schema", schema, "response_format"))


def fits(schema, value):
    """Whether a model could give this answer, and end with `stop`."""
    structure, text = answer(schema), json.dumps(value, ensure_ascii=False)
    return model().accepts(structure, text) and passes(structure.answer_form, text)


def passes(form, text):
    """Whether what a grammar has allowed would be sent."""
    return not (form.needs_check and fault_of(form.whole, text))


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def tokens_of(vocabulary, text):
    added = vocabulary.added_tokens
    pattern = "|".join(map(re.escape, sorted(added, key=len, reverse=True)))
    return [
        token
        for part in re.split(f"({pattern})", text)
        for token in ([added[part]] if part in added else vocabulary.encode(part))
    ]


def allowed(constraint, vocabulary):
    return unpacked(constraint.mask(), vocabulary.size)


def accepts(constraint, vocabulary, text):
    """Whether a model could write this and then end, whatever the constraint forces on the way."""
    tokens = [*tokens_of(vocabulary, text), min(vocabulary.end_tokens)]
    for index, token in enumerate(tokens):
        forced = constraint.forced()
        if (
            forced != tokens[index : index + len(forced)]
            or not allowed(constraint, vocabulary)[token]
        ):
            return False
        if token not in vocabulary.end_tokens:
            constraint.advance(token)
    return True


def ramble(constraint, vocabulary, seed, limit=3000):
    """A random reply, with a liking for tokens that close things. None if it does not end."""
    random = np.random.default_rng(seed)
    weights = np.where(np.arange(vocabulary.size) < 128, 1.0, 0.05)
    weights[256:] = 4
    weights[list(b"\"}],)'>")] = 12
    tokens = []
    while len(tokens) < limit:
        chosen = constraint.forced()
        if not chosen:
            odds = weights * allowed(constraint, vocabulary)
            chosen = [int(np.searchsorted(odds.cumsum(), (1 - random.random()) * odds.sum()))]
        for token in chosen:
            if token in vocabulary.end_tokens:
                return b"".join(map(vocabulary.piece, tokens)).decode()
            constraint.advance(token)
            tokens.append(token)
    return None


def parse(structure, *chunks, cut=False):
    """(reasoning, answer, [(name, arguments as text)])"""
    parser = ReplyParser(structure)
    pieces = [piece for chunk in chunks for piece in parser.feed(chunk)] + parser.end(cut)
    texts, calls = {"reasoning": "", "answer": ""}, []
    for kind, text in pieces:
        if kind == "call":
            calls.append((text, ""))
        elif kind == "arguments":
            calls[-1] = (calls[-1][0], calls[-1][1] + text)
        else:
            texts[kind] += text
    return texts["reasoning"], texts["answer"], calls


def parse_at_every_split(structure, text):
    """Like `parse` with the arguments decoded, having checked that splitting changes nothing."""
    whole = parse(structure, text)
    assert parse(structure, *text) == whole
    for offset in range(len(text)):
        assert parse(structure, text[:offset], text[offset:]) == whole, offset
    thought, answer, calls = whole
    return thought, answer, [(name, json.loads(arguments)) for name, arguments in calls]


def closed(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def validate(schema, value):
    kind = validators.validator_for(schema, default=Draft202012Validator)
    kind(schema, format_checker=kind.FORMAT_CHECKER).validate(value)


def corpus(name):
    folder = os.environ.get("INGLE_TEST_CORPUS")
    if not folder:
        pytest.skip("INGLE_TEST_CORPUS is not set")
    return Path(folder) / name


def corpus_schemas():
    return [json.loads(line) for line in corpus("json-schemas.jsonl").read_text().splitlines()]


def as_parameters(schema):
    """A tool's parameters must be an object. Any other schema becomes its one property."""
    if "object" in schema.get("type", "object"):
        return schema
    definitions = {key: schema[key] for key in ("$schema", "definitions", "$defs") if key in schema}
    inner = {key: value for key, value in schema.items() if key not in (*definitions, "id", "$id")}
    return {**definitions, "type": "object", "properties": {"value": inner}, "required": ["value"]}
