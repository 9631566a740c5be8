"""A state folder on a small file system that fills up, and then has room again."""

from benchmarks.stress.dialects import DIALECTS, RESPONSES
from tests.support.disk import small_disk
from tests.support.server.process import user

_MESSAGES = [{"role": "system", "content": "Be brief."}, *user("Name a tree.")]


def run(bench):
    with small_disk(bench.folder / "disk", 4 * 2**20) as disk:
        (bench.folder / "home").symlink_to(disk.view)
        bench.variables["INGLE_HOME"], bench.prefix = disk.path, disk.prefix
        with bench.chosen("--context", 2048) as server:
            _fill_and_empty(bench, server, disk)


def _fill_and_empty(bench, server, disk):
    def ask(dialect, streamed, **fields):
        response = server.post(
            dialect.path, **dialect.body(_MESSAGES, 4), stream=streamed, **fields
        )
        return dialect.read(response.status_code, response.content, streamed)[1]

    before = server.reply(RESPONSES.path, input="Hi")
    stored = f"{RESPONSES.path}/{before['id']}"
    disk.fill()
    errors = [
        ask(dialect, streamed, store=False) for dialect in DIALECTS for streamed in (True, False)
    ]
    bench.check(not any(errors), "with a full disk, each dialect answers what it need not store")
    for streamed in (True, False):
        error = ask(RESPONSES, streamed) or ""
        bench.check("disk is full" in error, f"a response that cannot be stored says: {error}")
    bench.check(server.http.get(stored).json() == before, "an earlier response can be read")
    bench.check(server.http.get("/health").status_code == 200, "the server is healthy")
    disk.free()
    error = ask(RESPONSES, True, previous_response_id=before["id"])
    bench.check(not error, "with room again, that response is continued and stored")
