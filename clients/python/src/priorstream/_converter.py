"""The process in which the compiled program has Parquet and Arrow read or written.

engine/replay/typed/converter.cc starts it with the job as its argument, the file open as number 3,
and a socket as its standard output.
"""

import os
import sys
from typing import NoReturn

FILE = 3
# The exit status after a failure whose reason is the last line of standard error.
EXPLAINED = 3
CONFIRMATION = b"\x06"
LEAST_PYARROW = 18


def main() -> None:
    # Each would cost more than most files do.
    sys.modules["pandas"] = None  # type: ignore[assignment]
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    install = f"{sys.executable} -m pip install 'pyarrow>={LEAST_PYARROW}'"
    try:
        import pyarrow
    except ImportError as error:
        _fail(f"Parquet and Arrow need pyarrow ({error}); run {install}")
    if int(pyarrow.__version__.partition(".")[0]) < LEAST_PYARROW:
        _fail(f"pyarrow {pyarrow.__version__} is too old; run {install}")
    try:
        _convert(sys.argv[1])
    except (ValueError, OSError, EOFError, pyarrow.ArrowException) as error:
        _fail(str(error))


def _convert(job: str) -> None:
    from priorstream._arrow_files import receive_table, send_table

    with open(1, "wb", closefd=False) as socket, open(1, "rb", closefd=False) as replies:
        if job == "read":
            send_table(f"/dev/fd/{FILE}", socket, replies)
            return
        os.write(1, CONFIRMATION)
        with open(FILE, "wb") as file:
            receive_table(replies, job, file)
        os.write(1, CONFIRMATION)


def _fail(reason: str) -> NoReturn:
    reason = " ".join(reason.replace(f"/dev/fd/{FILE}/", "").split())[:1000]
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in reason)
    os.write(2, f"\n{line}\n".encode())
    os._exit(EXPLAINED)
