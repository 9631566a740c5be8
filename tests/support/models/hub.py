"""A small model hub on loopback, which can drop, stall, corrupt and refuse."""

import hashlib
import json
import re
import threading
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

_API = re.compile(r"/api/models/([^/]+/[^/]+)(?:/(revision|tree)/(.+))?")
_FILE = re.compile(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")
_LARGE = (".gguf", ".safetensors", ".litertlm", ".bin")


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.revisions = {}
        self.gated = set()
        self.sizes = {}
        """Sizes to claim in place of the true ones, by file name."""
        self.digests = {}
        """The same for the hashes of large files."""
        self.stalls = set()
        """Files of which only the first half is sent, until `go_on` is set."""
        self.faults = defaultdict(list)
        """What befalls the next requests for a file, "head of FILE" or "api": a status, a status
        with headers, or one of "drop" (at half of what was asked), "corrupt", "overlong",
        "no range" and "silent"."""
        self.longest_answer = 2**62
        """A request for more bytes of a file is refused."""
        self.page_size = 1000
        self.storage = None
        """Another hub, to which large files are redirected."""
        self.stalled = threading.Event()
        self.go_on = threading.Event()
        self.closing = threading.Event()
        self.requests = []
        self.tokens = set()
        self.starts = defaultdict(list)
        """The first byte of each request for a file."""
        self.sent = []
        self.peeked = Counter()
        """The bytes sent of each file's beginning, for the check before a download."""

    @property
    def variables(self):
        """For `serving`, whose servers are offline unless told otherwise."""
        return {"HF_ENDPOINT": self.url, "HF_HUB_OFFLINE": 0, "HF_TOKEN": "hf_test"}

    def publish(self, repo, files, revision="main"):
        """`files` maps names to contents, or is a list of names. Returns the commit."""
        if not isinstance(files, dict):
            files = {name: f"the content of {name}".encode() for name in files}
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        for name in (revision, commit):
            self.revisions.setdefault(repo, {})[name] = commit, files
        return commit


@contextmanager
def listening_hub():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,)).start()
        try:
            yield hub
        finally:
            hub.closing.set()
            hub.go_on.set()
            hub.shutdown()


@contextmanager
def running_hub(cache, patch):
    """A hub that this process and its children use, with an empty cache.

    `patch` is the test's own: a second one would be undone first, and the test's would then put
    this hub's address back for all later tests.
    """
    with listening_hub() as hub:
        patch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
        patch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        patch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        patch.setenv("HF_HUB_CACHE", str(cache))
        patch.setenv("HF_HOME", str(cache.parent / "hf-home"))
        patch.setenv("HF_ENDPOINT", hub.url)
        for name in ("HF_TOKEN", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
            patch.delenv(name, raising=False)
        yield hub


def fetch(name, trusted=False):
    """Downloads in this process, which saves a second. Returns what was reported."""
    from huggingface_hub import close_session

    from ingle.models.hub.downloader import Fetch
    from ingle.models.names import hub_name

    reports = []
    try:
        Fetch(hub_name(name), trusted, lambda *report: reports.append(report)).run()
    finally:
        close_session()
    return reports


def files_of(folder):
    """For `publish`."""
    files = filter(Path.is_file, folder.rglob("*"))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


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


def _git_sha1(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append((path, self.headers["User-Agent"]))
        hub.tokens.add(self.headers["Authorization"])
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
        first, _, last = self.headers.get("Range", "0").removeprefix("bytes=").partition("-")
        self.range = slice(int(first), int(last) + 1 if last else None)
        self.peeks = last and len(files[file]) <= hub.longest_answer
        faults = hub.faults[f"head of {file}" if self.peeks else file or "api"]
        fault = faults.pop(0) if faults else None
        if isinstance(fault, int):
            return self.begin(fault, 0, {"Retry-After": 1} if fault == 429 else {})
        if isinstance(fault, tuple):
            return self.begin(fault[0], 0, fault[1])
        if fault == "silent":
            return hub.go_on.wait()
        if file:
            return self.send_file(repo, commit, file, files[file], fault)
        listed = [self.described(name, content) for name, content in files.items()]
        siblings = [{"rfilename": name} for name in files]
        answer, headers = {"id": repo, "sha": commit, "siblings": siblings}, {}
        if route == "tree":
            start = int(parse_qs(urlsplit(self.path).query).get("cursor", [0])[0])
            answer = listed[start : (end := start + hub.page_size)]
            if end < len(listed):
                headers["Link"] = f'<{hub.url}{path}?recursive=true&cursor={end}>; rel="next"'
        body = json.dumps(answer).encode()
        self.begin(200, len(body), headers)
        return self.wfile.write(body)

    do_HEAD = do_GET

    def described(self, name, content):
        size = self.server.sizes.get(name, len(content))
        entry = {"type": "file", "path": name, "oid": _git_sha1(content), "size": size}
        if not name.endswith(_LARGE):
            return entry
        digest = self.server.digests.get(name) or hashlib.sha256(content).hexdigest()
        lfs = {"oid": digest, "size": size, "pointerSize": 133}
        return entry | {"oid": _git_sha1(digest.encode()), "lfs": lfs}

    def send_file(self, repo, commit, name, content, fault):
        hub = self.server
        if repo in hub.gated:
            return self.refuse(401, "GatedRepo")
        if hub.storage and name.endswith(_LARGE):
            return self.begin(302, 0, {"Location": hub.storage.url + self.path})
        entry = self.described(name, content)
        headers = {"X-Repo-Commit": commit, "ETag": entry.get("lfs", entry)["oid"]}
        if self.command == "HEAD":
            return self.begin(200, len(content), headers)
        start, size = self.range.start, len(content)
        if "Range" in self.headers and fault != "no range":
            content = content[self.range]
            headers["Content-Range"] = f"bytes {start}-{start + len(content) - 1}/{size}"
        if len(content) > hub.longest_answer:
            return self.begin(400, 0, {})
        if self.peeks:
            hub.peeked[name] += len(content)
        else:
            hub.starts[name].append(start)
        if fault == "corrupt":
            content = content[:-1] + bytes([content[-1] ^ 1])
        elif fault == "overlong":
            content += b"more"
        self.begin(206 if "Content-Range" in headers else 200, len(content), headers)
        half = len(content) // 2
        with suppress(ConnectionError):
            self.wfile.write(content[:half])
            if name in hub.stalls and not self.peeks:
                hub.stalled.set()
                hub.go_on.wait()
            if fault != "drop" and not hub.closing.is_set():
                hub.sent.extend([] if self.peeks else [name])
                self.wfile.write(content[half:])
        return None

    def refuse(self, status, code):
        self.begin(status, 0, {"X-Error-Code": code})

    def begin(self, status, length, headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
