"""The `priorstream` command of the wheel, which becomes the compiled program.

It only tells that program which Python to run for Parquet and Arrow. Keep its imports light.
"""

import os
import shutil
import signal
import sys

PACKAGED = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "priorstream")
# The programs that this process has become so far. If it is here again, they led back to this one.
TRIED = "PRIORSTREAM_TRIED"


def locate(binary: str | os.PathLike[str] | None = None) -> str:
    """`binary`, $PRIORSTREAM_BINARY, the program in the package or that on the PATH."""
    tried = os.environ.get(TRIED, "").split(os.pathsep)
    name = os.fspath(binary or os.environ.get("PRIORSTREAM_BINARY", ""))
    if name and shutil.which(name) not in tried:
        candidates = [name]
    else:
        on_path = (os.path.join(place or ".", "priorstream") for place in os.get_exec_path())
        name, candidates = "priorstream", [PACKAGED, *on_path]
    for path in map(shutil.which, candidates):
        if path is not None and path not in tried:
            return path
    raise FileNotFoundError(
        f"cannot find the program {name!r}; install the wheel, put priorstream on the PATH, "
        "or give its path as `binary` or in PRIORSTREAM_BINARY"
    )


def main() -> None:
    try:
        program = locate()
        tried = os.pathsep.join(filter(None, [os.environ.get(TRIED), program]))
        environment = {"PRIORSTREAM_PYTHON": sys.executable, **os.environ, TRIED: tried}
        # Python ignores these, and the program would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execve(program, [program, *sys.argv[1:]], environment)
    except OSError as error:
        sys.exit(f"priorstream: {error}")
