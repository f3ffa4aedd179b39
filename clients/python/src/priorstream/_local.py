"""A server of one's own, for a notebook or a test."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from typing_extensions import Self

from priorstream._blocking import Client
from priorstream._command import locate
from priorstream._errors import UnavailableError

Argument: TypeAlias = str | os.PathLike[str]


def find_program(binary: Argument | None) -> str:
    try:
        return locate(binary)
    except FileNotFoundError as missing:
        raise UnavailableError(str(missing)) from None


class LocalServer:
    """Runs `priorstream serve` for the length of a `with` block, at `address`.

    That is a Unix socket in a directory that only this user can enter. `flags` go to `serve`, as
    in LocalServer("--data-dir", "state"). `binary` defaults to $PRIORSTREAM_BINARY, then to
    the program that came in the wheel, and then to the `priorstream` on the PATH.
    """

    address: str

    def __init__(self, *flags: Argument, binary: Argument | None = None) -> None:
        self._command = [find_program(binary), "serve", *flags]

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            log = cleanup.enter_context((directory / "log").open("wb"))
            self.address = f"unix:{directory / 'socket'}"
            # In a session of its own, it outlives an interrupt that is meant for a notebook's cell.
            process = subprocess.Popen(
                [*self._command, "--listen", self.address],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
            cleanup.enter_context(process)
            cleanup.callback(process.terminate)
            if not any(line.startswith(b"listening on ") for line in process.stdout or ()):
                reason = (directory / "log").read_text(errors="replace").strip()
                raise UnavailableError(f"the server did not start: {reason}")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()


@contextlib.contextmanager
def local(*flags: Argument, binary: Argument | None = None) -> Iterator[Client]:
    """A client of a new `LocalServer`, which takes the same arguments."""
    with LocalServer(*flags, binary=binary) as server, Client(server.address) as client:
        yield client
