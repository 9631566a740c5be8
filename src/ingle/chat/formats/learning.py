"""Makes a format of calls from the text of some: as a template prints them, or as it teaches."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ingle.chat.formats.arguments.notation import Notation
from ingle.chat.formats.arguments.plain_json import Json
from ingle.chat.formats.arguments.tagged import Tagged
from ingle.chat.formats.calls import TAG, CallFormat

# The calls that a template is asked to print. The second has what templates tend to escape.
NAME = "probe_tool"
IDS = ("probeid01", "probeid02")
FIRST: dict[str, object] = {"probe_keya": "probe_valuea", "probe_keyb": "probe_valueb"}
SECOND: dict[str, object] = {"probe_keyc": 'a < "b" & c\nd', "probe_keyd": 7}

_ANY_ID = "[A-Za-z0-9_-]{1,40}"
_ID_OR_INDEX = re.compile(rf"{'|'.join(IDS)}|(?<![\w$])[012](?!\w)")
_ATOM = re.compile(rf"(?s){TAG.pattern}|\$?\w+|.")
_JSON = re.compile(r'\{\s*"probe_keya"\s*:\s*"probe_valuea"\s*,[^{}]*"probe_valueb"\s*\}')
_TAGGED = re.compile(
    r"(?s)probe_keya(?P<after>.*?)probe_valuea(?P<closer>\s*<[^<>]+>)(?P<before>.+?)"
    r"probe_keyb(?P=after)probe_valueb(?P=closer)"
)
_NAME_LAST = re.compile(rf'("\w+":\s*\{{[^{{}}]*\}})(,\s*)("\w+":\s*"{NAME}")')
_MARKER = r"<[^<>\s]+>|\[/?[A-Z_]+\]"
_EXAMPLE = re.compile(
    rf"""(?x) (?P<opening>{_MARKER}) (?P<lead>\s*) (?P<list>\[\s*)?
    \{{ \s* "(?P<name>\w*name)": \s* [^,{{}}]+ , \s* "(?P<arguments>\w*(?:arg|param|input)\w*)":
    (?: \s* \{{[^{{}}]*\}} \s* | [^{{}}]+ ) \}}
    (?(list) [^\]]* \] ) (?: (?P<trail>\s*) (?P<closing>{_MARKER}) )?"""
)


def prints(
    text: str, calls: CallFormat, made: Sequence[tuple[str, Mapping[str, Any]]], loosely: bool
) -> bool:
    """Whether `text` holds these calls in this format. `loosely` is with any whitespace."""
    for spelling in calls.spellings:
        pattern = re.escape(calls.write(made, spelling, call_id="\0")).replace("\0", r"\w+")
        if re.search(re.sub(r"(\\\s)+", r"\\s*", pattern) if loosely else pattern, text):
            return True
    return False


def from_printed(one: str, two: str) -> CallFormat | None:
    """`one` is the text of the call with `FIRST`, and `two` has that with `SECOND` after it."""
    # Only the name tells which schema holds, so the model is asked for that first.
    one, two = (_NAME_LAST.sub(r"\3\2\1", text) for text in (one, two))
    found = _arguments(one)
    if found is None:
        return None
    notation, written = found
    before, _, after = _with_fields(one.replace(written, "\0")).partition("\0")
    head, _, middle = before.partition("$name")
    if "$name" not in before or "$name" in after or not TAG.match(head):
        return None
    id_pattern = _ANY_ID if IDS[0] in one else CallFormat.id_pattern
    call = f"{head}$name{middle}$arguments{after}"
    single = CallFormat("learnt", call, between=None, arguments=notation, id_pattern=id_pattern)
    if two.count(NAME) <= one.count(NAME):
        return single
    # What two calls have between them ends the first as the last ends, and begins the second as
    # the first begins. The rest of those two is written only once.
    gap = _with_fields(two.partition(written)[2].partition(NAME)[0])
    tail = common_start(gap, after)
    lead = _common_end(gap.removeprefix(tail), head)
    several = replace(
        single,
        call=f"{lead}$name{middle}$arguments{tail}",
        begin=head.removesuffix(lead),
        between=gap.removeprefix(tail).removesuffix(lead),
        end=after.removeprefix(tail),
    )
    calls = [(NAME, FIRST), (NAME, SECOND)]
    is_right = isinstance(notation, Json) or prints(two, several, calls, loosely=False)
    return several if is_right else None


def _arguments(call: str) -> tuple[Notation, str] | None:
    """The notation of `FIRST` in the call, and its text there."""
    if found := _JSON.search(call):
        return Json(), found[0]
    if found := _TAGGED.search(call):
        tagged = Tagged(found["before"], found["after"], found["closer"])
        if tagged.after and (written := tagged.write(FIRST)) in call:
            return tagged, written
    return None


def from_example(prompt: str, without_tools: str) -> CallFormat | None:
    """The format of an example such as `<call>{"name": <its name>, "arguments": {...}}</call>`."""
    for found in _EXAMPLE.finditer(prompt):
        # Markers that any prompt has are those of turns. A list of tools has a tool's own name.
        if found["opening"] in without_tools or '"find"' in found[0]:
            continue
        call = f'{{"{found["name"]}": "$name", "{found["arguments"]}": $arguments}}'
        begin, closing = found["opening"] + found["lead"], found["closing"]
        end = found["trail"] + closing if closing and closing not in without_tools else ""
        if found["list"]:
            return CallFormat("learnt", call, begin=f"{begin}[", between=", ", end=f"]{end}")
        return CallFormat("learnt", begin + call + end, between="\n")
    return None


def _with_fields(text: str) -> str:
    return _ID_OR_INDEX.sub("$id", text.replace(NAME, "$name"))


def common_start(one: str, other: str) -> str:
    """It never ends within a tag or a word."""
    return "".join(_shared(_ATOM.findall(one), _ATOM.findall(other)))


def _common_end(one: str, other: str) -> str:
    return "".join(reversed(_shared(_ATOM.findall(one)[::-1], _ATOM.findall(other)[::-1])))


def _shared(one: list[str], other: list[str]) -> list[str]:
    pairs = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return [atom for atom, _ in pairs]
