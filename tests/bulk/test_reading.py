"""Files as people save them give the prompts that clean ones do, or a message with the cause."""

import json
from contextlib import closing

import pytest

from ingle.bulk.batch.records import Records
from ingle.bulk.batch.requests import Requests
from ingle.bulk.batch.rows import BadRow
from ingle.bulk.batch.template import Template, read_schema
from ingle.bulk.batch.texts import BadFile, TextFile
from ingle.errors import SettingsError

CLEAN = 'id,text\n1,"Café, ""yes""\nor no"\n2,plain; simple\n'
TEXTS = ['Café, "yes"\nor no', "plain; simple"]
LINES = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in TEXTS)


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.csv", prompt="{{ text }}", encoding=None):
        """By line, a row's prompt or what is wrong with it."""
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        template, found = Template(prompt), {}
        with closing(TextFile(tmp_path / name, encoding)) as file:
            for row in Records(file, template, None, print).rows():
                try:
                    found[row.line] = str(row.error or template.render(row.record))
                except BadRow as error:
                    found[row.line] = error.message
        return found

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("id,text", " ID , Text ,,"),
        f'Reviews, 2024\n"of our shop",\n\n{CLEAN},\n\n',
        'sep=;\nid;text\n1;"Café, ""yes""\nor no"\n2;"plain; simple"\n',
        'id\ttext\n1\t"Café, ""yes""\nor no"\n2\tplain; simple\n',
        'id, text\n1, "Café, ""yes""\nor no"\n2, plain; simple\n',
        CLEAN.replace("2,", "\ufeffid,text\n2,"),
    ],
)
def test_tables(read, content):
    assert list(read(content).values()) == TEXTS


@pytest.mark.parametrize(
    "content",
    [LINES, f"\n{LINES}\n \n", LINES.encode("utf-16"), LINES.replace("\n{", "\r\n\ufeff{")],
)
@pytest.mark.parametrize("name", ["in.jsonl", "in.txt"])
def test_json_lines(read, content, name):
    assert list(read(content, name).values()) == TEXTS


def test_a_row_has_the_line_on_which_it_begins(read):
    assert list(read(f"Title\n{CLEAN}")) == [3, 5]
    assert list(read(CLEAN.encode("cp1252"), encoding="cp1252").items()) == [
        (2, TEXTS[0]),
        (4, TEXTS[1]),
    ]


def test_one_column_and_a_long_cell(read):
    assert read(f'text\na, b\n"c; d"\n{"e" * 200_000}\n') == {
        2: "a, b",
        3: "c; d",
        4: "e" * 200_000,
    }


def test_a_row_that_equals_its_one_header_is_kept(read):
    assert read("text\ntext\n") == {2: "text"}


def test_a_header_as_a_mac_or_a_web_page_spells_it(read):
    assert read("id,Cafe\u0301\xa0name\n1,a\n", prompt='{{ record["café name"] }}') == {2: "a"}


def test_numbers_that_json_lacks(read):
    line = '{"a": NaN, "b": -Infinity, "c": 1e999}'
    assert read(line, "in.jsonl", "{{ a }}|{{ b }}|{{ c }}") == {1: "|-Infinity|1e999"}


def test_a_bad_row_is_marked_and_the_rest_are_read(read):
    table = read("id,text\n1,a,b\n2\nTotal,\n4,fine\n")
    assert "3 cells, and the header 2" in table[2]
    assert "no field 'text'" in table[3]
    assert "nothing in 'text'" in table[4]
    assert table[5] == "fine"
    lines = read(
        f'{{"text": "a",}}\n"b"\n{"[" * 9999}\n{{"text": NaN}}\n{{"text": "c\\ud83d", "x": NaN}}',
        "in.jsonl",
    )
    causes = ["not valid JSON", "not a JSON object", "too deeply", "nothing in", "c\ufffd"]
    assert all(cause in line for cause, line in zip(causes, lines.values(), strict=True))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN.encode("cp1252"), "in.csv", "line 2 is not UTF-8 text.*--encoding"),
        (CLEAN.encode("utf-16-le"), "in.csv", "line 1 holds a NUL.*utf-16-le"),
        (CLEAN.encode("utf-16")[:-1], "in.csv", "cannot be decoded"),
        (b"PK\x03\x04\0", "in.xlsx", "workbook"),
        ('id,text\n1,"open\n2,b\n', "in.csv", "line 2: the quotes"),
        ("Reviews\nid,body\n1,a\n", "in.csv", "no such column. Line 2 names 'id', 'body'"),
        ("text,text\na,b\n", "in.csv", "two columns named 'text'"),
        ("", "in.csv", "no header"),
        ('[{"text": "a"}]', "in.json", r"jq -c '\.\[\]'"),
        ('{\n"text": "a"\n}', "in.json", "not one object on each line"),
    ],
)
def test_a_bad_file_names_the_cause(read, content, name, message):
    with pytest.raises(BadFile, match=message):
        read(content, name)


def test_a_file_that_changes_while_it_is_read(tmp_path):
    (tmp_path / "in").write_text("a\nb\n")
    with closing(TextFile(tmp_path / "in")) as file:
        lines = file.lines()
        next(lines)
        (tmp_path / "in").write_text("a\n")
        with pytest.raises(BadFile, match="was changed"):
            list(lines)


def test_values_stay_text_and_are_spelled_as_json():
    template = Template('Say: {{ a }} {{ record["b c"] }} {{ d.items }}[{{ e }}]\r\n')
    record = {"a": "{{ 1 + 1 }}", "b c": True, "d": {"items": ["é"]}, "e": None}
    assert template.render(record) == 'Say: {{ 1 + 1 }} true ["é"][]'
    assert (template.opening, template.fields) == ("Say: ", {"a", "b c", "d", "e"})
    assert Template("{{ record }}").render({"a": 1}) == '{"a": 1}'


@pytest.mark.parametrize(
    ("prompt", "message"),
    [("Say {text}", "double braces"), ("", "no field"), ("{{ Review text }}", r"record\[")],
)
def test_a_bad_prompt(prompt, message):
    with pytest.raises(SettingsError, match=message):
        Template(prompt)


def test_schemas(tmp_path):
    path, schema = tmp_path / "schema.json", {"type": "object", "properties": {"schema": {}}}
    for content in (schema, {"type": "json_schema", "json_schema": {"schema": schema}}):
        path.write_text(json.dumps(content), encoding="utf-16")
        assert read_schema(path) == schema
    for content, message in (('{"city": "string"}', "no JSON Schema"), ("{,}", "not valid JSON")):
        path.write_text(content)
        with pytest.raises(BadFile, match=message):
            read_schema(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"custom_id": "a"}, "Line 1 has the same custom_id"),
        ({"custom_id": None}, "custom_id is required"),
        ({"method": "GET"}, "must be POST"),
        ({"url": "/v1/images/generations"}, "url must be one of"),
        ({"body": {"stream": True}}, "stream must be false"),
        ({"body": None}, "give a --prompt"),
    ],
)
def test_bad_rows_of_openais_format(tmp_path, change, message):
    good = {"custom_id": "a", "method": "POST", "url": "/v1/completions", "body": {}}
    rows = good, good | {"custom_id": "b"} | change
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with closing(TextFile(tmp_path / "in.jsonl")) as file:
        work = Requests(file)
        first, second = work.rows()
    work.check(first)
    with pytest.raises(BadRow, match=message):
        work.check(second)
