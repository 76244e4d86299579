"""Web servers on loopback, and assets to put on them."""

import contextlib
import importlib.util
import socket
import subprocess
import threading

from support.bvp import Asset, noise
from support.program import ROOT, run, wait_until

_spec = importlib.util.spec_from_file_location("link_server", ROOT / "tools/benchmark/link_server.py")
link_server = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(link_server)
Response = link_server.Response

CONTAINERS = ["a.saf", "a.zip", "a"]
RAW = "ct/level0/volume.raw"


def publish(path, shape=(64, 128, 128), seed=0, edge=32):
    """Writes an asset of noise, which does not compress, and returns its voxels."""
    voxels = noise(shape, seed=seed)
    Asset.of(voxels, edge, encoding="raw").write(path)
    return voxels


def publish_packed(path, shape=(64, 128, 128), seed=0, block="32x32x32"):
    """The same with `pack`, which gives each block a checksum. A name without an ending is a folder."""
    voxels = noise(shape, seed=seed)
    layout = ["--dims", "x".join(map(str, shape[::-1])), "--type", "uint8", "--block", block, "--levels", 1]
    run("pack", "ct=-", *layout, "--force", "-o", path if path.suffix else f"{path}/", input=voxels.tobytes())
    return voxels


class Web(link_server.LinkServer):
    """The project's test server, on a thread."""

    def __init__(self, folder, **keywords):
        super().__init__(folder, **keywords)
        self.requests = []
        self.url = "http://{}:{}".format(*self.server_address)
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def alter(self, change):
        """change(request, response) edits each response, or returns another."""

        def respond(request):
            response = self.serve(request)
            return change(request, response) or response

        self.respond = respond

    def ignore_ranges(self):
        def respond(request):
            request.headers.pop("range", None)
            return self.serve(request)

        self.respond = respond

    def go_silent(self):
        self.respond = lambda request: Response(200, cut_after=-1, stalls=True)

    def recover(self):
        self.respond = self.serve

    def sent(self):
        return sum(request.sent for request in self.requests)

    def sent_twice(self):
        """How many bytes went out again, but for the single ones that check a version."""
        twice, ends = 0, {}
        for path, start, size in sorted((r.path, r.offset, r.sent) for r in self.requests if r.sent > 1):
            twice += max(0, min(ends.get(path, 0), start + size) - start)
            ends[path] = max(ends.get(path, 0), start + size)
        return twice


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in sockets]


@contextlib.contextmanager
def running(command, port, folder):
    """Runs a server in `folder`, and waits until it listens on `port`."""
    log = folder / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)

    def is_listening():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(is_listening, 60)
        yield process
    finally:
        process.kill()
        process.wait()
