"""Each way to take priorstream, from outside the tree. They start from the build in build/."""

import json
import os
import re
import shutil
import sys

import pytest

import priorstream
from running import BINARY, BUILD, ROOT, check_rdkafka, compile_c, run

PREREQUISITES = "cmake/prerequisites.sh"
ASK_DEBIAN_12 = f"source {PREREQUISITES}; if on_debian_12; then echo yes; fi"
NOT_FOR_EMBEDDING = ("CLI11", "GTest", "benchmark", "simdjson", "spdlog", "tomlplusplus")


@pytest.fixture
def git_url(tmp_path):
    """A repository of the tree as it is now, committed or not."""
    repository = tmp_path / "repository"
    run("git", "init", "--quiet", "--initial-branch=main", repository)
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost")
    run(*git, "--work-tree", ROOT, "add", "--all")
    run(*git, "commit", "--quiet", "--no-gpg-sign", "--message", "The tree")
    return repository.as_uri()


def check_consumer(tmp_path, *settings):
    """Builds and runs the examples and a client, with the server's libraries hidden."""
    source = shutil.copytree(ROOT / "tests/package/consumer", tmp_path / "consumer")
    examples = shutil.copytree(ROOT / "docs/examples", tmp_path / "examples")
    build = tmp_path / "build"
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in NOT_FOR_EMBEDDING]
    run(
        "cmake",
        "-S",
        source,
        "-B",
        build,
        "-G",
        "Ninja",
        f"-DEXAMPLES={examples}",
        *hidden,
        *settings,
    )
    run("cmake", "--build", build, "--parallel", os.environ.get("JOBS", os.cpu_count()))

    programs = [build / "examples" / example.stem for example in examples.glob("*.cc")]
    assert programs
    # Were these linked statically, their absence below would show nothing.
    assert all(library in run("ldd", BINARY) for library in ("prometheus", "rocksdb"))
    for program in programs:
        assert run(program, cwd=tmp_path)
        assert not re.search("prometheus|libssl", run("ldd", program))
    assert "rocksdb" not in run("ldd", build / "list_models")
    with priorstream.LocalServer(binary=BINARY) as server:
        with priorstream.Client(server.address) as client:
            client.create_model("shop")
        assert run(build / "list_models", server.address) == "shop\n"


def test_fetch_content(tmp_path, git_url):
    unity = ("-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0")
    check_consumer(tmp_path, f"-DSOURCE_URL={git_url}", *unity)


def test_find_package_in_an_installation_that_was_moved(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "installed")
    prefix = (tmp_path / "installed").rename(tmp_path / "moved")
    scripts = list(prefix.rglob("*.cmake"))
    assert scripts
    for path in scripts:
        assert str(ROOT) not in path.read_text(), path
    check_consumer(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_install(source, tmp_path, git_url):
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT / "clients/python")
        (requirement,) = tmp_path.glob("priorstream-*-py3-none-any.whl")
    else:
        requirement = f"git+{git_url}#subdirectory=clients/python"
    # With only the dependencies that it declares.
    site = tmp_path / "site"
    run(*pip, "install", "--no-compile", "--target", site, requirement)
    program = f"""
import priorstream
with priorstream.local(binary={str(BINARY)!r}) as client:
    client.create_model()
    print(len(client.observe_many(["a", "a", "b"], y=[1, 2, 3]).mean))
try:
    priorstream.Engine()
except priorstream.UnimplementedError as error:
    print("wheel" in str(error))
"""
    assert run(sys.executable, "-S", "-c", program, cwd=site, env={"PATH": ""}) == "3\nTrue\n"
    assert (site / "priorstream/py.typed").exists()
    (metadata,) = site.glob("priorstream-*.dist-info")
    assert metadata.stem.removeprefix("priorstream-") in run(BINARY, "--version")


def test_debian_package(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    (package,) = tmp_path.glob("priorstream_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert all(library in depends for library in ("libc6", "libprotobuf", "librocksdb"))
    assert "-dev" not in depends

    root = tmp_path / "root"
    run("dpkg-deb", "--raw-extract", package, root)
    unit = (root / "lib/systemd/system/priorstream.service").read_text()
    (settings,) = (root / "DEBIAN/conffiles").read_text().split()
    assert f"ExecStart=/usr/bin/priorstream serve --config {settings}" in unit
    assert (root / settings.lstrip("/")).is_file()
    assert (root / "usr/share/priorstream/alerts.yml").is_file()
    (settings,) = root.rglob("priorstream.pc")
    assert "bytes" in run(compile_c(ROOT / "docs/examples/embed.c", settings.parent, tmp_path))

    binary = root / "usr/bin/priorstream"
    assert str(ROOT) not in run("ldd", binary)
    assert run(binary, "--version") == run(BINARY, "--version")
    check_rdkafka(binary, tmp_path)
    (tmp_path / "log.csv").write_text("task,y,x\na,1,2\na,2,3\nb,0,1\n")
    with priorstream.LocalServer(binary=binary) as server:
        summary = run(binary, "replay", tmp_path / "log.csv", "--server", server.address, "--json")
    assert json.loads(summary)["rows"] == 3


@pytest.mark.skipif(run("bash", "-c", ASK_DEBIAN_12, cwd=ROOT) != "yes\n", reason="needs Debian 12")
def test_dev_installs_every_header_that_the_build_reads():
    """A package that was installed by hand would hide a gap in the list."""
    listed = re.findall(
        r"^(?:build|tests|rdkafka|grpc|extension) +(\S+)", (ROOT / PREREQUISITES).read_text(), re.M
    )
    installed = run("apt-cache", "depends", "--recurse", "--important", "--installed", *listed)
    read = re.findall(r"^ +(/usr/include/.*)", run("ninja", "-C", BUILD, "-t", "deps"), re.M)
    owners = run("dpkg", "--search", *set(map(os.path.normpath, read)))
    assert {line.split(":")[0] for line in owners.splitlines()} <= set(installed.splitlines())
