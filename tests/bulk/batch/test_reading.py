"""Files as people save them give the prompts that clean ones do, or a message with the cause."""

import csv
import io
import json
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ingle.bulk.batch.records import Records
from ingle.bulk.batch.requests import Requests
from ingle.bulk.batch.rows import BadRow
from ingle.bulk.batch.template import RecordTemplate, read_schema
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
        template, found = RecordTemplate(prompt), {}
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


@pytest.mark.parametrize("name", ["in.tsv", "in.txt"])
@pytest.mark.parametrize(
    "texts",
    [
        ['"Stop," she said.', '"Yes"', "b"],
        ['"open', "b", "c"],
        ['"open', "b", 'a nail of 5"', "c"],
        ["a", '"', '"'],
    ],
)
def test_a_tsv_file_whose_quotes_are_text_has_a_row_for_each_line(read, texts, name):
    whole = ("id\ttext", "1\t{}"), ("text\tid", "{}\t1"), ("a\ttext\tb", "1\t{}\t")
    short = ("id\ttext\tnote", "1\t{}"), ("text\tid\tnote", "{}\t1")
    for header, row in whole + short:
        assert list(read("\n".join([header, *map(row.format, texts)]), name).values()) == texts


@given(st.lists(st.text('a", \n').map("a{}".format), min_size=1), st.integers(0, 2))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)
def test_a_tsv_file_that_a_spreadsheet_wrote(read, texts, column):
    writer = csv.writer(content := io.StringIO(), "excel-tab")
    for text in ("text", *texts):
        writer.writerow(text if place == column else text[0] + str(place) for place in range(3))
    assert list(read(content.getvalue(), "in.tsv").values()) == texts


def test_a_tsv_cell_of_indented_lines(read):
    assert read('id\ttext\tn\n1\t"if a:\n\tb"\t2\n', "in.tsv") == {2: "if a:\n\tb"}


def test_a_list_whose_quotes_are_text(read):
    assert read('text\n"Stop," she said.\n"b', "in.tsv") == {2: '"Stop," she said.', 3: '"b'}


@pytest.mark.parametrize("prompt", ["{{ feedback }}", "{{ record }}"])
@pytest.mark.parametrize("title", ["Feedback", "feedback,,", "Feedback, March", "Feedback\nsep=,"])
def test_a_title_is_no_header_though_it_names_a_column(read, title, prompt):
    table = "id,feedback,stars\n1,Good,5\n2,Bad,1\n"
    assert [*read(f"{title}\n{table}", prompt=prompt).values()] == [
        *read(table, prompt=prompt).values()
    ]


@pytest.mark.parametrize(
    ("title", "table", "prompt"),
    [
        ("Feedback", "id,feedback,stars,note\n1,a,2\n2,b,3", "{{ feedback }}"),
        ("Feedback", "name,feedback,note\nAl,a\nJo,b", "{{ feedback }}"),
        ("Feedback,2026", "id,feedback\n1,good", "{{ feedback }}"),
        ("Feedback,2026", "ID,Feedback\n1,good", "{{ feedback }}"),
        ("Report", "id,text,2024\n1,a,3\n2,b,4", "{{ record }}"),
        ("Report", ",text,score\n0,a,3\n1,b,4", "{{ record }}"),
        ("sep=;", "name;city\nAl;Rome", "{{ record }}"),
    ],
)
def test_other_titles(read, title, table, prompt):
    clean = [*read(table, prompt=prompt).values()]
    assert len(clean) == table.count("\n")
    assert [*read(f"{title}\n{table}", prompt=prompt).values()] == clean


@pytest.mark.parametrize(
    ("content", "prompt"),
    [
        ("name\nSmith,John\nDoe,Jane\nRoe,Al", "{{ record }}"),
        ("Report\n,text,city\na,b,c\nd,e,f", "{{ record }}"),
        ("tags\nred,green\nhtml,tags,css\na,b,c\nd,e,f", "{{ tags }}"),
        ("Tags\nred,green\nhtml,tags,css\na,b,c\nd,e,f", "{{ tags }}"),
        ("Feedback,2026\nname,feedback\nAl,good", "{{ feedback }}"),
    ],
)
def test_a_line_that_may_be_a_header_or_a_row_is_not_guessed(read, content, prompt):
    with pytest.raises(BadFile, match=r"may be line 1 or line [23]\."):
        read(content, prompt=prompt)


def test_a_row_is_no_header_though_it_names_a_column(read):
    assert read("Type,Text\ntext,a\nimage,b\n") == {2: "a", 3: "b"}
    assert read("text\nSorry, text\nb\n") == {2: "Sorry, text", 3: "b"}
    assert len(read('name\n"Smith,John"\n"Doe,Jane"\n', prompt="{{ record }}")) == 2
    assert len(read("price\n1,50\n2,75\n3,10\n", prompt="{{ record }}")) == 3


@pytest.mark.parametrize("name", ["Name (last, first)", "a,b,c", "x|y|z"])
@pytest.mark.parametrize(("delimiter", "file"), [("\t", "in.tsv"), (";", "in.csv")])
def test_a_header_that_holds_another_delimiter(read, name, delimiter, file):
    content = f"text{delimiter}{name}\nhello{delimiter}Doe, Jo\n"
    assert read(content, file) == {2: "hello"}
    assert json.loads(read(content, file, "{{ record }}")[2]) == {"text": "hello", name: "Doe, Jo"}
    assert read(f"{name}\nDoe, Jo\n", file, f'{{{{ record["{name}"] }}}}') == {2: "Doe, Jo"}


@pytest.mark.parametrize(("header_end", "row_end"), [("", ""), ("", ","), (",,", ",,")])
def test_a_comma_too_many_marks_a_row_though_its_last_cell_is_empty(read, header_end, row_end):
    rows = ["1,Good, but it broke,", "2,Fine,", "3,Bad,late"]
    table = read(f"id,text,note{header_end}\n" + "".join(f"{row}{row_end}\n" for row in rows))
    assert "cells, and the header 3" in table.pop(2)
    assert table == {3: "Fine", 4: "Bad"}


@pytest.mark.parametrize(
    "content",
    [
        "id,text,note,\n1,Good, but it broke,\n2,ok,,",
        "id,text,note\n1,Costs 1,200 dollars,\n2,Paid 3,400 for it,\n3,ok,",
    ],
)
def test_so_it_does_where_the_header_or_most_rows_are_as_wide(read, content):
    *faults, last = read(content).values()
    assert {fault.partition(",")[0] for fault in faults} == {"The row has 4 cells"}
    assert last == "ok"


@pytest.mark.parametrize("rows", ["1,Good,but it broke,\n", "1,Good, but it broke,\n" * 2])
def test_so_it_does_where_no_row_is_whole(read, rows):
    assert all("4 cells" in fault for fault in read(f"id,text,note\n{rows}").values())


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ('null ~ ": "', ": "),
        ("null | upper ~ null | trim ~ null | truncate(9)", ""),
        ('null.title | default("x") ~ null["title"] | default("y")', "xy"),
        ('[null, yes] ~ ""', "[null, true]"),
        ('"%s|" % null ~ "{}|{}".format(null, yes)', "||true"),
        ('list | join("/") ~ " " ~ list', 'é//false ["é", null, false]'),
        ('object ~ "" ~ object.a', '{"a": null}'),
        ("[null, yes, object] | tojson", '[null, true, {"a": null}]'),
        (
            "[null is none, null == none, null != none, null is string]",
            "[true, true, false, false]",
        ),
        ('[yes is true, null or "x", list | select("none") | list]', '[true, "x", [null]]'),
    ],
)
def test_a_value_is_spelled_alike_within_an_expression(expression, text):
    record = {"null": None, "yes": True, "list": ["é", None, False], "object": {"a": None}}
    rendered = RecordTemplate(f"{{{{ {expression} }}}}{{% if yes %}}{{% endif %}}").render(record)
    assert rendered == text


@pytest.mark.parametrize(
    "source", ['{{ post.title ~ "!" }}', "{% if post.title %}a{% endif %}", "{{ post * 2 }}"]
)
def test_null_has_no_fields_and_is_no_number(source):
    with pytest.raises(BadRow, match=r"no field 'title'|'Null' and 'int'"):
        RecordTemplate(source + "{{ id }}").render({"post": None, "id": 1})


@pytest.mark.parametrize(
    ("content", "read_then", "agrees"),
    [
        ("text,n\nb,c\n", {"text": "b", "n": "c"}, True),
        ("text,n\nb,c,\n", {"text": "b", "n": "c"}, False),
        ('text\tn\n"b\t2\nc"\t3\n', {"text": "b\t2\nc", "n": "3"}, False),
    ],
)
def test_results_of_format_1_hold_only_for_rows_that_were_read_right(
    tmp_path, content, read_then, agrees
):
    (tmp_path / "in").write_text(content)
    with closing(TextFile(tmp_path / "in")) as file:
        work = Records(file, RecordTemplate("{{ text }}"), None, print)
        result = {"input": read_then, "error": None}
        assert work.agrees_with_format_1(next(work.rows()), result) == agrees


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
        ('id\ttext\n1\t"a\nb"\n2\t"cut', "in.tsv", "line 4: the quotes"),
        ('text\n"a\nb"\n', "in.tsv", "lines 2 to 3 are within one pair of quotes"),
        ('text\n"Hello\nplain\nit is 5"\nz', "in.txt", "lines 2 to 4 are within one pair"),
        ('id\ttext\tn\n1\t"a\n2\tb\n3\t5"\tc', "in.tsv", "lines 2 to 4 are within one pair"),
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
    template = RecordTemplate('Say: {{ a }} {{ record["b c"] }} {{ d.items }}[{{ e }}]\r\n')
    record = {"a": "{{ 1 + 1 }}", "b c": True, "d": {"items": ["é"]}, "e": None}
    assert template.render(record) == 'Say: {{ 1 + 1 }} true ["é"][]'
    assert (template.opening, template.fields) == ("Say: ", {"a", "b c", "d", "e"})
    assert RecordTemplate("{{ record }}").render({"a": 1}) == '{"a": 1}'


@pytest.mark.parametrize(
    ("prompt", "message"),
    [("Say {text}", "double braces"), ("", "no field"), ("{{ Review text }}", r"record\[")],
)
def test_a_bad_prompt(prompt, message):
    with pytest.raises(SettingsError, match=message):
        RecordTemplate(prompt)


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


def test_an_emoji_that_a_template_escapes_stays_whole():
    assert RecordTemplate('{{ "\\ud83d\\ude00" }}{{ a }}').render({"a": "\ud83d"}) == "😀\ufffd"
