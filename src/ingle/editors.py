"""Text as editors and shells save it."""

import codecs
import io


def saved_text(data: bytes) -> str:
    """Without a byte order mark, and with every line ended by LF. Raises `UnicodeError`."""
    # Windows PowerShell writes UTF-16, and Notepad may add a byte order mark to UTF-8.
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = io.TextIOWrapper(io.BytesIO(data), "utf-16" if wide else "utf-8-sig").read()
    if "\0" in text:
        raise UnicodeError("binary data, or UTF-16 with no byte order mark")
    return text
