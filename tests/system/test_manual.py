"""Help, the manual page and both completions agree, and real shells complete."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest
from support.program import need, run


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    run("generate", folder)
    return folder


@pytest.fixture(scope="module")
def helps():
    listed = run("--help").stdout.decode().split("Commands:\n")[1].split("\n\n")[0]
    helps = {name: run(name, "--help").stdout.decode() for name in re.findall(r"^  (\S+)", listed, re.M)}
    assert {"mount", "unmount"} < set(helps) and "generate" not in helps
    return helps


def options_in(text, indent):
    return set(re.findall(rf"^ {{{indent}}}(?:-\w, )?(--[\w-]+)", text, re.M))


def test_the_manual_says_all_that_help_does(generated, helps):
    need(shutil.which("groff"), "no groff")
    command = ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=1000n", "-rIN=7n", generated / "bvpfs.1"]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert page.stderr == ""
    parts = re.split(r"^ {3}bvpfs (\S+)", page.stdout.split("\nFSTAB")[0], flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert list(sections) == list(helps)
    for name, text in helps.items():
        assert options_in(sections[name], 7) == options_in(text, 2)
        for line in text.splitlines()[1:]:
            if line not in ("Options:", "Examples:"):
                assert " ".join(line.lstrip(" #").split()) in " ".join(sections[name].split())


SETUP = {
    "bash": "source {0}/bvpfs.bash; bind 'set completion-query-items 0'; bind 'set page-completions off'; "
    "bind 'set bell-style none'; bind '\"\\C-t\": possible-completions'",
    "zsh": "fpath=({0} $fpath); autoload compinit; compinit -uD; bindkey -e; bindkey '^T' list-choices; "
    "LISTMAX=999; zstyle ':completion:*' verbose no; setopt no_beep",
}


class Shell:
    """An interactive shell on a terminal, in which bvpfs only prints its arguments."""

    def __init__(self, name, generated, folder):
        self._terminal, other_end = pty.openpty()
        self._process = subprocess.Popen(
            ["setsid", "--ctty", name, *(["--norc"] if name == "bash" else ["-f"]), "-i"],
            stdin=other_end,
            stdout=other_end,
            stderr=other_end,
            cwd=folder,
            env={
                "PATH": os.environ["PATH"],
                "HOME": str(folder),
                "TERM": "vt100",
                "COLUMNS": "200",
                "LINES": "200",
            },
        )
        os.close(other_end)
        self._count = 0
        self._type(SETUP[name].format(generated) + "; bvpfs() { printf '<%s>' \"$@\"; echo; }")

    def _type(self, keys):
        # Keys that arrive while a command runs would meet the terminal's own line editing, so the marker
        # is the next prompt.
        self._count += 1
        os.write(self._terminal, f"{keys}; PS1=ready$(({self._count}))%\n".encode())
        return self._read_until(f"ready{self._count}".encode())

    def _read_until(self, marker):
        shown = b""
        while marker not in shown:
            assert select.select([self._terminal], [], [], 20)[0], shown
            shown += os.read(self._terminal, 65536)
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\0", " ", shown.decode())

    def completed(self, line):
        """The arguments after Tab."""
        return re.findall(r"<([^<>]*)>", self._type(f"bvpfs {line}\t"))

    def offered(self, line):
        os.write(self._terminal, f"bvpfs {line}\x14".encode())
        shown = self._read_until(b"--help" if line.endswith("--") else b"unmount")
        return set((shown + self._type("\x15:")).split())

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)


@pytest.fixture(scope="module", params=SETUP)
def shell(request, generated, tmp_path_factory):
    need(shutil.which(request.param), f"no {request.param}")
    folder = tmp_path_factory.mktemp("home")
    (folder / "my head.bvp").touch()
    (folder / "my folder").mkdir()
    shell = Shell(request.param, generated, folder)
    yield shell
    shell.close()


def test_completion_offers_what_help_lists(shell, helps):
    offered = shell.offered("")
    assert set(helps) <= offered and "generate" not in offered
    for name, text in helps.items():
        if options_in(text, 2):
            offered = {word.rstrip("=") for word in shell.offered(f"{name} --") if re.match(r"--\w", word)}
            assert offered == options_in(text, 2) | {"--help"}, name


@pytest.mark.parametrize(
    ("typed", "result"),
    [
        ("unm", "unmount"),
        ("help unm", "unmount"),
        ("mount --foregr", "--foreground"),
        ("mount my\\ h", "my head.bvp"),
        ("unmount my", "my folder"),
        ("mount --disk-cache my", "my folder"),
        ("mount --config=my\\ h", "--config=my head.bvp"),
        ("mount --chunking ana", "analytical"),
        ("mount --chunking=ana", "--chunking=analytical"),
        ("mount -o umask=027,allow", "umask=027,allow-other"),
    ],
)
def test_tab_completes(shell, typed, result):
    assert shell.completed(typed)[-1].rstrip("/,") == result
