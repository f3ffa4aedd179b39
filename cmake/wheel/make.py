"""Makes a wheel that runs on other machines, from a build tree: make.py BUILD DIRECTORY."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Other Python packages have these libraries too, in other releases under the same symbols.
CONTESTED = re.compile(r"6google8protobuf|_google_2fprotobuf|4absl|7rocksdb")
# Compiled in, from their headers.
HEADER_PACKAGES = (
    "libboost1.81-dev",
    "libcli11-dev",
    "libeigen3-dev",
    "libfast-float-dev",
    "nlohmann-json3-dev",
)
NOTICE = """\
This wheel holds the libraries below, as Debian built them. Each one's terms are in the file named
for its package, and the licences that those refer to are in common-licenses. The source of each is
Debian's source package of the name and version given here: `apt-get source NAME=VERSION`.

Those in priorstream.libs are linked dynamically, and may be replaced. Only the names by which they
are found have been changed: their files', and the symbols of Abseil, Protocol Buffers and RocksDB.

"""


def run(*command: object) -> str:
    words = list(map(str, command))
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def module(name: str, *arguments: object) -> None:
    run(sys.executable, "-m", name, *arguments)


def only(directory: Path) -> Path:
    (path,) = directory.iterdir()
    return path


def symbols(file: Path, *flags: str) -> set[str]:
    names = run("nm", "--dynamic", "--format=just-symbols", *flags, file).split()
    return {name.partition("@")[0] for name in names if CONTESTED.search(name)}


def rename_symbols(tree: Path, scratch: Path) -> None:
    """Under RTLD_GLOBAL the loader would otherwise mix our copies with another package's."""
    libraries = list((tree / "priorstream.libs").iterdir())
    programs = [tree / "priorstream/_native.abi3.so", tree / "priorstream/bin/priorstream"]
    defined = set().union(*(symbols(library, "--defined-only") for library in libraries))
    for file in (*libraries, *programs):
        if names := sorted(symbols(file) & defined):
            (scratch / "names").write_text("".join(f"{n} {n}.priorstream\n" for n in names))
            run("patchelf", "--rename-dynamic-symbols", scratch / "names", file)


def add_licences(tree: Path, private: Path) -> None:
    # auditwheel puts a hash into each name.
    files = [re.sub(r"-[0-9a-f]{8}\.", ".", p.name) for p in (tree / "priorstream.libs").iterdir()]
    files = [file for file in files if not (private / file).exists()]
    owners = run("dpkg-query", "--search", *(f"*/{file}" for file in files))
    packages = sorted({line.partition(":")[0] for line in owners.splitlines()} | {*HEADER_PACKAGES})
    licences = next(tree.glob("*.dist-info")) / "licenses"
    (licences / "common-licenses").mkdir(parents=True)
    for package in packages:
        terms = Path(shutil.copy(f"/usr/share/doc/{package}/copyright", licences / package))
        for common in Path("/usr/share/common-licenses").iterdir():
            if f"common-licenses/{common.name}".encode() in terms.read_bytes():
                shutil.copy(common, licences / "common-licenses")
    line = "${Package}: ${source:Package}=${source:Version}\n"
    sources = run("dpkg-query", "--show", f"--showformat={line}", *packages)
    if private.exists():
        shutil.copy(private / "LICENSE", licences / "librdkafka")
        sources += "\nIt also holds " + (private / "README").read_text().partition(". ")[0] + ".\n"
    (licences / "README").write_text(NOTICE + sources)


def make(build: Path, directory: Path, scratch: Path) -> Path:
    plain, repaired, unpacked, packed = (scratch / name for name in "abcd")
    settings = [f"cmake.define.BUILT={build}", "cmake.source-dir=cmake/wheel", "build.targets=all"]
    module(
        *("pip", "wheel", "--quiet", "--disable-pip-version-check", "--wheel-dir", plain),
        *("--no-deps", "--no-build-isolation", ROOT),
        *(f"--config-settings={setting}" for setting in settings),
    )
    # The libraries that the command in the tree loads in place of the system's.
    private = build / "lib/priorstream"
    os.environ["LD_LIBRARY_PATH"] = str(private)
    module("auditwheel", "repair", "--zip-compression-level=0", "-w", repaired, only(plain))
    module("wheel", "unpack", "--dest", unpacked, only(repaired))
    rename_symbols(only(unpacked), scratch)
    add_licences(only(unpacked), private)
    packed.mkdir()
    module("wheel", "pack", "--dest-dir", packed, only(unpacked))
    directory.mkdir(exist_ok=True)
    return Path(shutil.copy(only(packed), directory))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(make(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), Path(temporary)))
