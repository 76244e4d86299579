#!/usr/bin/env python3
"""Serves a folder on loopback as if over a slow or faulty link. Prints its port, then runs until stopped.

A request costs one round trip, and a new connection one more. All connections share the bandwidth.
"""

import argparse
import contextlib
import html
import json
import os
import random
import re
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email.utils import formatdate
from http import HTTPStatus
from pathlib import Path
from typing import BinaryIO, TextIO
from urllib.parse import quote, unquote, urlsplit


@dataclass
class Response:
    """The body is `length` bytes of `file` from `offset`, or else `text`."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    text: bytes = b""
    file: BinaryIO | None = None
    offset: int = 0
    length: int = 0
    cut_after: int | None = None  # bytes of the body; -1 sends no head either
    stalls: bool = False  # after the cut, the connection stays open and silent


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]  # by lower-case name
    time: float = field(default_factory=time.monotonic)
    status: int = 0
    offset: int = 0
    sent: int = 0  # bytes of the file, so far

    @property
    def path(self) -> str:
        return unquote(urlsplit(self.target).path)


class Link:
    """Gives each piece of data its turn on a wire of fixed speed."""

    # A thread that wakes a little late may catch up, as a real link has a queue.
    SLACK_SECONDS = 0.002

    def __init__(self, mbit: float) -> None:
        self.bytes_per_second = mbit * 1e6 / 8
        self.piece = max(1024, min(256 << 10, int(self.bytes_per_second / 1000))) if mbit else 1 << 20
        self._free_at = 0.0
        self._lock = threading.Lock()

    def wait_turn(self, size: int) -> None:
        if not self.bytes_per_second:
            return
        with self._lock:
            now = time.monotonic()
            self._free_at = max(self._free_at, now - self.SLACK_SECONDS) + size / self.bytes_per_second
            pause = self._free_at - now
        if pause > 0:
            time.sleep(pause)


class Connection(socketserver.StreamRequestHandler):
    server: "LinkServer"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            self.server.connections += 1
            time.sleep(self.server.rtt)
            while (request := self.read_request()) and self.answer(request):
                pass

    def read_request(self) -> Request | None:
        words = self.rfile.readline().decode("latin-1").split()
        if len(words) != 3:
            return None
        headers = {}
        while line := self.rfile.readline().decode("latin-1").strip():
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        return Request(words[0], words[1], headers)

    def answer(self, request: Request) -> bool:
        """Returns whether the connection stays open."""
        response = self.server.respond(request)
        request.status, request.offset = response.status, response.offset
        self.server.note_start(request)
        try:
            time.sleep(max(0.0, request.time + self.server.rtt - time.monotonic()))
            self.send(request, response)
        finally:
            if response.file:
                response.file.close()
            self.server.note_end(request)
        if response.stalls:
            self.connection.recv(1)
        return response.cut_after is None and request.headers.get("connection", "").lower() != "close"

    def send(self, request: Request, response: Response) -> None:
        if response.cut_after == -1:
            return
        length = response.length if response.file else len(response.text)
        headers = {"Date": formatdate(usegmt=True), "Content-Length": str(length), **response.headers}
        lines = [f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}"]
        lines += [f"{name}: {value}" for name, value in headers.items() if value]
        self.connection.sendall("\r\n".join([*lines, "", ""]).encode("latin-1"))
        if request.method == "HEAD":
            return
        if response.cut_after is not None:
            length = min(length, response.cut_after)
        if not response.file:
            self.connection.sendall(response.text[:length])
            return
        while request.sent < length:
            size = min(self.server.link.piece, length - request.sent)
            self.server.link.wait_turn(size)
            sent = os.sendfile(
                self.connection.fileno(), response.file.fileno(), response.offset + request.sent, size
            )
            if not sent:
                raise OSError("the file has shrunk")
            request.sent += sent


class LinkServer(socketserver.ThreadingTCPServer):
    """Tests replace `respond`, most often by something that alters what `serve` returns."""

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = socket.SOMAXCONN

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        rtt_ms: float = 0,
        mbit: float = 0,
        log: TextIO | None = None,
        host: str = "127.0.0.1",
    ) -> None:
        super().__init__((host, port), Connection)
        self.folder = folder
        self.rtt = rtt_ms / 1000
        self.link = Link(mbit)
        self.respond: Callable[[Request], Response] = self.serve
        self.requests: list[Request] | None = None  # a list here collects them
        self.connections = 0
        self._log = log

    def note_start(self, request: Request) -> None:
        if self.requests is not None:
            self.requests.append(request)

    def note_end(self, request: Request) -> None:
        if self._log:
            entry = {
                "path": request.path,
                "status": request.status,
                "offset": request.offset,
                "sent": request.sent,
            }
            self._log.write(json.dumps(entry) + "\n")
            self._log.flush()

    def serve(self, request: Request) -> Response:
        path = self.folder / request.path.lstrip("/")
        if request.method not in ("GET", "HEAD"):
            return Response(405)
        if ".." in request.path.split("/"):
            return Response(403)
        if path.is_dir():
            if not request.path.endswith("/"):
                return Response(301, {"Location": quote(request.path) + "/"})
            return listing(path)
        try:
            return file_response(path.open("rb"), request.headers.get("range", ""))
        except OSError:
            return Response(404)

    def add_faults(self, rate: float, seed: int) -> None:
        """Makes that share of responses fail, stall or stop short."""
        dice = random.Random(seed)

        def respond(request: Request) -> Response:
            if dice.random() >= rate:
                return self.serve(request)
            fault = dice.choice(["refuse", "cut", "stall"])
            if fault == "refuse":
                return Response(dice.choice([429, 500, 502, 503]))
            response = self.serve(request)
            response.cut_after = dice.choice([-1, dice.randrange(max(1, response.length))])
            response.stalls = fault == "stall"
            return response

        self.respond = respond


def listing(folder: Path) -> Response:
    names = sorted(entry.name + "/" * entry.is_dir() for entry in folder.iterdir())
    links = "".join(f'<a href="{quote(name)}">{html.escape(name)}</a>\n' for name in names)
    return Response(200, {"Content-Type": "text/html"}, f"<pre>\n{links}</pre>\n".encode())


def file_response(file: BinaryIO, asked_range: str) -> Response:
    status = os.fstat(file.fileno())
    size = status.st_size
    headers = {
        "Content-Type": "application/octet-stream",
        "Accept-Ranges": "bytes",
        "ETag": f'"{status.st_ino:x}-{status.st_mtime_ns:x}-{size:x}"',
        "Last-Modified": formatdate(status.st_mtime, usegmt=True),
    }
    match = re.fullmatch(r"bytes=(\d+)-(\d*)", asked_range)
    if not match:
        return Response(200, headers, file=file, length=size)
    start, end = int(match[1]), min(size, int(match[2] or size) + 1)
    if start >= end:
        file.close()
        return Response(416, {"Content-Range": f"bytes */{size}"})
    headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    return Response(206, headers, file=file, offset=start, length=end - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=0, help="0 takes a free one")
    parser.add_argument("--rtt-ms", type=float, default=0)
    parser.add_argument("--mbit", type=float, default=0, help="0 sets no limit")
    parser.add_argument("--faults", type=float, default=0, help="the share of responses that go wrong")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--log", type=argparse.FileType("w"), help="a line of JSON for each request")
    options = parser.parse_args()

    sys.setswitchinterval(0.0005)
    with LinkServer(options.folder, options.port, options.rtt_ms, options.mbit, options.log) as server:
        if options.faults:
            server.add_faults(options.faults, options.seed)
        print(server.server_address[1], flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()
