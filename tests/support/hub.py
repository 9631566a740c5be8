"""A small model hub on loopback."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

_API = re.compile(r"/api/models/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+))?")
_FILE = re.compile(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.revisions = {}
        self.gated = set()
        self.sizes = {}
        """Sizes to claim in place of the true ones, by file name."""
        self.stalls = set()
        """Files of which only the first half is ever sent."""
        self.stalled = threading.Event()
        self.closing = threading.Event()
        self.requests = []
        self.sent = []

    def publish(self, repo, files, revision="main"):
        """`files` maps names to contents, or is a list of names. Returns the commit."""
        if not isinstance(files, dict):
            files = {name: f"the content of {name}".encode() for name in files}
        commit = _digest(repr(files).encode())
        for name in (revision, commit):
            self.revisions.setdefault(repo, {})[name] = commit, files
        return commit


@contextmanager
def running_hub(cache):
    """A hub that this process and its children use, with an empty cache."""
    with Hub() as hub, pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
        patch.setenv("HF_HUB_CACHE", str(cache))
        patch.setenv("HF_HOME", str(cache.parent / "hf-home"))
        patch.setenv("HF_ENDPOINT", hub.url)
        for name in ("HF_TOKEN", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
            patch.delenv(name, raising=False)
        threading.Thread(target=hub.serve_forever, args=(0.01,)).start()
        try:
            yield hub
        finally:
            hub.closing.set()
            hub.shutdown()


def put_in_cache(cache, repo, files, commit="a" * 40, listing=None):
    """Leave files in a cache as an earlier download would. Returns their folder."""
    root = cache / f"models--{repo.replace('/', '--')}"
    contents = {f"snapshots/{commit}/{name}": text for name, text in files.items()}
    contents["refs/main"] = commit
    if listing:
        listed = {name: {"size": 1, "blob_id": "0"} for name in listing}
        contents[f"trees/{commit}.json"] = json.dumps({"format_version": 1, "files": listed})
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root / "snapshots" / commit


def _digest(content):
    return hashlib.sha1(content).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append((path, self.headers["User-Agent"]))
        if match := _API.fullmatch(path):
            (repo, route, revision), file = match.groups(), None
        elif match := _FILE.fullmatch(path):
            repo, revision, file = match.groups()
        else:
            return self.refuse(404, "NotFound")
        if repo not in hub.revisions:
            return self.refuse(404, "RepoNotFound")
        if (revision or "main") not in hub.revisions[repo]:
            return self.refuse(404, "RevisionNotFound")
        commit, files = hub.revisions[repo][revision or "main"]
        if file:
            return self.send_file(repo, commit, file, files[file])
        listed = [
            {"type": "file", "path": name, "rfilename": name, "oid": _digest(content)}
            | {"size": hub.sizes.get(name, len(content))}
            for name, content in files.items()
        ]
        answer = listed if route == "tree" else {"id": repo, "sha": commit, "siblings": listed}
        body = json.dumps(answer).encode()
        self.begin(200, len(body), {})
        return self.wfile.write(body)

    do_HEAD = do_GET

    def send_file(self, repo, commit, name, content):
        hub = self.server
        if repo in hub.gated:
            self.refuse(401, "GatedRepo")
            return
        self.begin(200, len(content), {"X-Repo-Commit": commit, "ETag": _digest(content)})
        if self.command == "HEAD":
            return
        if name in hub.stalls:
            self.wfile.write(content[: len(content) // 2])
            hub.stalled.set()
            hub.closing.wait()
        else:
            hub.sent.append(name)
            self.wfile.write(content)

    def refuse(self, status, code):
        self.begin(status, 0, {"X-Error-Code": code})

    def begin(self, status, length, headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
