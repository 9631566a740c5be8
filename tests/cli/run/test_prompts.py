import pytest

from ingle.cli.run.prompts import Draft, read_pipe
from ingle.errors import InvalidRequest
from tests.support.images import file_of, plain


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a.png").write_bytes(b"A")
    (tmp_path / "my cat (2).JPG").write_bytes(b"B")


def spelled(draft, sees=True):
    message = draft.message(sees=sees)
    text = message.content
    for image in reversed(message.images):
        text = f"{text[: image.offset]}<{image.source.decode()}>{text[image.offset :]}"
    return text


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Is ./a.png like ~/a.png?", "Is <A> like <A>?"),
        (r"./my\ cat\ \(2\).JPG and './my cat (2).JPG'.", "<B> and <B>."),
        ('See ("./a.png"), then ./a.png.', "See (<A>), then <A>."),
        ("Not a.png, ./a.png.bak or https://img.test/a.png", None),
    ],
)
def test_a_typed_path_stands_for_its_image(typed, expected):
    assert spelled(Draft(typed)) == (expected or typed)
    assert spelled(Draft(typed), sees=False) == typed


def test_a_path_to_nothing_stays_text_with_a_notice(capsys):
    assert spelled(Draft("See ./b.png")) == "See ./b.png"
    assert "no file ./b.png" in capsys.readouterr().err


def test_piped_text_names_no_files():
    assert spelled(Draft("./a.png", piped="./a.png\n")) == "<A>\n\n./a.png"


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "GIF", "BMP"])
def test_a_piped_image_is_told_from_text(format):
    file = file_of(plain("red"), format)
    assert read_pipe(file).source == file
    assert read_pipe(b"BMW and GIFs") == "BMW and GIFs"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_piped_text_reads_the_same_however_it_was_saved(encoding, ending):
    assert read_pipe(f"Résumé{ending}{ending}two".encode(encoding)) == "Résumé\n\ntwo"


@pytest.mark.parametrize("data", ["Résumé".encode("cp1252"), "plain".encode("utf-16-le")])
def test_piped_bytes_that_would_be_misread_are_refused(data):
    with pytest.raises(InvalidRequest, match=r"line 1 (is not UTF-8|holds a NUL)"):
        read_pipe(data)
