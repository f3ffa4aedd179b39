"""Runs the commands and snippets of the documentation, as a reader would.

A page's `sh` and `python` blocks run in order, in one shell, in an empty directory. A `cpp` or `c`
block is an excerpt of a program that tests/package builds and runs.
"""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
EXAMPLES = [*ROOT.glob("docs/examples/*.c*"), *ROOT.glob("tests/package/consumer/*.cc")]
# These fetch, build and install the project, which ./dev and tests/package cover.
SETUP = re.compile(r"(\./dev|git clone|cd priorstream|pip install|sudo|export PATH)\b")
ADDRESS = re.compile(r"(?:127\.0\.0\.1|localhost):(74\d\d)\b")
AWAIT_SERVER = "until (: </dev/tcp/127.0.0.1/{}) 2>/dev/null; do kill -0 $!; sleep 0.1; done"


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)


def shell_lines(block):
    for line in block.replace("\\\n", " ").splitlines():
        if not SETUP.match(line):
            yield line
        if re.search(r" serve .*&\s*(#.*)?$", line):
            yield from (AWAIT_SERVER.format(f"@{port}@") for port in ADDRESS.findall(line))


def script(page):
    """A page's Python blocks build on each other, so they run together, where the last one is."""
    python = [text for kind, text in blocks(page) if kind == "python"]
    lines = []
    for kind, text in blocks(page):
        if kind == "sh":
            lines += shell_lines(text)
        elif kind == "python" and text == python[-1]:
            lines.append(shlex.join([sys.executable, "-c", "".join(python)]))
    text = "\n".join(lines)
    # The ports on the page may be in use here.
    with contextlib.ExitStack() as held:
        free = {
            port: str(held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1])
            for port in ADDRESS.findall(text)
        }
    text = ADDRESS.sub(lambda match: f"127.0.0.1:{free[match[1]]}", text)
    return re.sub(r"@(74\d\d)@", lambda match: free[match[1]], text)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/tutorial.md",
        "docs/python.md",
        "docs/recommending.md",
        "docs/evaluating.md",
        "docs/notebooks.md",
        "docs/model.md",
        "docs/choices.md",
        "docs/click-logs.md",
        "docs/bad-data.md",
        "docs/storage.md",
    ],
)
def test_commands_and_snippets_run(page, binary, tmp_path):
    (tmp_path / "build").mkdir()
    (tmp_path / "build/bin").symlink_to(binary.parent)
    environment = {
        **os.environ,
        "PATH": os.pathsep.join([str(binary.parent), os.environ["PATH"]]),
        "PYTHONPATH": str(ROOT / "clients/python/src"),
    }
    commands = script(page)
    assert "priorstream" in commands
    # A file, since a server left running would hold a pipe open.
    with (tmp_path / ".log").open("w") as log:
        shell = subprocess.Popen(
            ["bash", "-o", "pipefail", "-exc", commands],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        assert shell.wait(600) == 0, (tmp_path / ".log").read_text()[-4000:]
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


def test_cpp_blocks_are_excerpts_of_the_examples():
    examples = [" ".join(path.read_text().split()) for path in EXAMPLES]
    excerpts = [
        (page, text) for page in PAGES for kind, text in blocks(page) if kind in ("c", "cpp")
    ]
    assert {"docs/embedding.md", "docs/protocol.md"} <= {page for page, _ in excerpts}
    for page, text in excerpts:
        words = " ".join(text.split())
        assert words, page
        assert any(words in example for example in examples), f"{page}:\n{text}"


@pytest.mark.parametrize("page", PAGES)
def test_no_code_block_escapes_these_tests(page):
    """As it would if it were indented, or its language had another name."""
    fences = re.findall(r"^[ \t>]*(?:```|~~~)[ \t]*\S", (ROOT / page).read_text(), re.M)
    kinds = [kind for kind, _ in blocks(page)]
    assert len(kinds) == len(fences)
    assert not {"c++", "cc", "cxx", "bash", "shell", "console", "py", "python3"} & set(kinds)


def test_dev_has_the_commands_that_the_docs_name():
    usage = subprocess.run([ROOT / "dev", "help"], capture_output=True, text=True, check=True)
    text = "".join((ROOT / page).read_text() for page in PAGES)
    named = set(re.findall(r"\./dev ([a-z]+)", text))
    assert {"build", "test"} <= named <= set(re.findall(r"^  ([a-z]+) ", usage.stdout, re.M))
