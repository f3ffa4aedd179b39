"""The wheel with the engine in it. `./dev test wheel` also tries it on a bare system."""

import itertools
import json
import os
import re
import sys
from pathlib import Path

import grpc
import tomllib

import priorstream
from priorstream.v1 import service_pb2 as pb
from running import BINARY, BUILD, ROOT, check_rdkafka, run

LEARN = """
with priorstream.Engine("data") as engine:
    engine.create_model(items=True)
    engine.observe_many(pyarrow.array(["a", "b"]), y=polars.Series([1, 2]), items=[1, 2])
    assert engine.recommend("a").items == ["2"]
pyarrow.parquet.write_table(pyarrow.table({"task": ["a", "b"], "y": [1, 2]}), "log.parquet")
grpc.insecure_channel("unix:never-reached").close()
assert grpc_tools.protoc.main(["", f"-I{SITE}", "-oschema", "priorstream/v1/service.proto"]) == 0
"""
# grpc_tools exports the whole of another release of protobuf.
NEIGHBOURS = "import grpc, grpc_tools.protoc, polars, pyarrow.flight, pyarrow.parquet"


def test_both_packages_declare_the_same():
    wheel, client = (
        tomllib.loads((ROOT / place / "pyproject.toml").read_text())["project"]
        for place in (".", "clients/python")
    )
    extras = client["optional-dependencies"]
    assert sorted(wheel["dependencies"]) == sorted(client["dependencies"] + extras["arrow"])
    assert wheel["optional-dependencies"] == extras
    assert f"priorstream {client['version']} " in run(BINARY, "--version")


# One test, so that the wheel is made once however the tests are shared out.
def test_the_wheel(tmp_path):
    wheel = Path(run(sys.executable, ROOT / "cmake/wheel/make.py", BUILD, tmp_path).strip())
    version = run(BINARY, "--version").split()[1]
    assert wheel.name.startswith(f"priorstream-{version}-cp311-abi3-manylinux")
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel)
    environment = {"PATH": os.defpath, "PYTHONPATH": str(site)}

    check_libraries(site)
    check_licences(site)
    check_rdkafka(site / "priorstream/bin/priorstream", tmp_path)
    check_neighbours(site, cwd=tmp_path, env=environment)
    command = site / "bin/priorstream"
    summary = run(command, "replay", "log.parquet", "--json", cwd=tmp_path, env=environment)
    assert json.loads(summary)["rows"] == 2
    assert run(command, "--help", env=environment) == run(BINARY, "--help")
    if "PRIORSTREAM_GRPC:BOOL=OFF" not in (BUILD / "CMakeCache.txt").read_text():
        check_grpc(site / "priorstream/bin/priorstream", f"unix:{tmp_path / 'grpc'}")


def check_grpc(binary, address):
    with (
        priorstream.local("--grpc", address, binary=binary) as client,
        grpc.insecure_channel(address) as channel,
    ):
        client.create_model("shop")
        reply = channel.unary_unary("/priorstream.v1.Priorstream/ListModels")(b"", timeout=60)
    assert pb.ListModelsReply.FromString(reply).models[0].name == "shop"


def check_libraries(site):
    extension = site / "priorstream/_native.abi3.so"
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", extension)
    assert exported.split() == ["PyInit__native"]
    for program in (extension, site / "priorstream/bin/priorstream"):
        found = re.findall(r"(lib[\w+-]+)\S* => (\S+)", run("ldd", program))
        outside = {name for name, path in found if not path.startswith(str(site))}
        of_glibc = {"libc", "libdl", "libm", "libpthread", "librt"}
        assert {"libc"} <= outside <= of_glibc | {"libgcc_s", "libstdc++", "libz"}


def check_licences(site):
    (metadata,) = site.glob("priorstream-*.dist-info")
    # auditwheel's own account of what it copied.
    copied = json.loads((metadata / "sboms/auditwheel.cdx.json").read_text())["components"]
    packages = {part["name"] for part in copied if part["purl"].startswith("pkg:deb")}
    assert any("rocksdb" in package for package in packages)
    assert packages <= {path.name for path in (metadata / "licenses").iterdir()}
    assert (metadata / "licenses/common-licenses/LGPL-2.1").is_file()


def check_neighbours(site, **options):
    for flags in ("os.RTLD_LOCAL", "os.RTLD_GLOBAL"):
        for first, second in itertools.permutations(["import priorstream._native", NEIGHBOURS]):
            program = f"""
import os, sys
SITE = {str(site)!r}
sys.setdlopenflags(os.RTLD_NOW | {flags})
{first}
{second}
assert priorstream._native.__file__.startswith(SITE)
"""
            run(sys.executable, "-c", program + LEARN, **options)
