"""Serves the page, whose files lie in ingle/web."""

import hashlib
from functools import cache
from pathlib import Path

from ingle.server.http.call import Call, Route
from ingle.server.http.errors import UnknownRoute, openai_error

_FOLDER = Path(__file__).parents[1] / "web"
# Not from `mimetypes`: Windows' registry may call a script plain text, which browsers refuse.
_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".txt": "text/plain; charset=utf-8",
    ".svg": "image/svg+xml",
    ".woff2": "font/woff2",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "font-src 'self'",
    "connect-src 'self'",
    "img-src 'self' data: blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # Only the sanitiser can then turn a string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types dompurify",
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "referrer-policy": "same-origin",
    # Asked for again each time, so that an upgrade never mixes old and new modules.
    "cache-control": "no-cache",
}


@cache
def _files() -> dict[str, tuple[bytes, str, str]]:
    """Content, type and ETag. Requests look names up here, and so never reach the file system."""
    files = {}
    for path in _FOLDER.rglob("*"):
        if kind := _TYPES.get(path.suffix):
            content = path.read_bytes()
            tag = f'"{hashlib.sha256(content).hexdigest()[:24]}"'
            files[path.relative_to(_FOLDER).as_posix()] = content, kind, tag
    return files


async def _root(call: Call) -> None:
    """The page, for a browser. Other clients, such as Ollama's CLI, hear that the server runs."""
    call.headers["vary"] = ", ".join(filter(None, ("accept", call.headers.get("vary"))))
    if "text/html" in call.http.headers.get("accept", ""):
        await _part(call)
    else:
        await call.send(b"Ingle is running", _TYPES[".txt"])


async def _part(call: Call) -> None:
    """A script, style sheet or font of the page."""
    name = call.http.path_params.get("name", "index.html")
    if name not in _files():
        raise UnknownRoute("The page has no such file.")
    content, kind, tag = _files()[name]
    call.headers |= _HEADERS | {"etag": tag}
    if tag in call.http.headers.get("if-none-match", ""):
        await call.send(b"", kind, 304)
    else:
        await call.send(content, kind)


ROUTES = [
    Route("GET", ("/",), _root, openai_error, access="open"),
    Route("GET", ("/web/{name:path}",), _part, openai_error, access="open"),
]
