"""Files that are read and written with gzip and Zstandard."""

import gzip
import json
import random
import subprocess

import pytest

TABLE = b"task,y,x\n" + b"".join(b"u%d,%d,%d.5\n" % (i % 7, i % 5, i % 3) for i in range(60))


def zstd(*flags):
    def through(data):
        return subprocess.run(["zstd", *flags], input=data, capture_output=True, check=True).stdout

    return through


PACK = {"gz": gzip.compress, "zst": zstd("-c")}
UNPACK = {"gz": gzip.decompress, "zst": zstd("-dc")}
each_kind = pytest.mark.parametrize("kind", PACK)


@each_kind
def test_a_compressed_table_reads_as_the_plain_one(read, kind):
    pack = PACK[kind]
    rows = [line.split(",") for line in TABLE.decode().splitlines()[1:]]
    lines = "".join(json.dumps({"task": t, "y": y, "x": x}) + "\n" for t, y, x in rows)
    for name, content in {
        f"log.csv.{kind}": pack(TABLE),
        f"log.tsv.{kind}": pack(TABLE.replace(b",", b"\t")),
        f"log.jsonl.{kind}": pack(lines.encode()),
        f"parts.csv.{kind}": pack(TABLE[:100]) + pack(b"") + pack(TABLE[100:]),
        "misnamed.csv": pack(TABLE),
        f"unpacked.csv.{kind}": TABLE,
    }.items():
        assert read(content, name=name).stdout == TABLE.decode(), name
    assert "JSON array" in read(pack(b"[1]"), name=f"log.json.{kind}", check=False).stderr


def test_skippable_frames_are_passed_over(read):
    skipped = b"\x50\x2a\x4d\x18\x02\x00\x00\x00ab"
    assert read(skipped + PACK["zst"](TABLE) + skipped).stdout == TABLE.decode()


@each_kind
def test_a_long_table_through_a_file_and_a_pipe(run, read, kind):
    rng = random.Random(1)
    table = "task,y\n" + "".join(f"u{rng.getrandbits(60)},2\n" for _ in range(20_000))
    packed = PACK[kind](table.encode())
    assert read(packed).stdout == table
    run("convert", "-", "piped.pb", stdin=packed.decode(errors="surrogateescape"))
    assert run("convert", "piped.pb", "-").stdout == table


@each_kind
def test_damage_is_an_error_and_nothing_is_applied(run, tmp_path, kind):
    packed = PACK[kind](TABLE)
    checksum = len(packed) - (8 if kind == "gz" else 4)
    for content in (
        packed[: len(packed) // 2],
        packed[:-1],
        packed[:checksum] + bytes([packed[checksum] ^ 1]) + packed[checksum + 1 :],
        packed + packed[:5],
        packed + b"\xff" + packed[1:],
    ):
        (tmp_path / "log").write_bytes(content)
        result = run("replay", "log", "--data-dir", "state", check=False)
        assert result.returncode == 1
        assert "log: the " in result.stderr
        assert "cut short or damaged" in result.stderr
    assert "no models" in run("inspect", "--data-dir", "state", check=False).stderr


@each_kind
def test_an_output_is_compressed_as_its_name_says(run, tmp_path, kind):
    (tmp_path / "log.csv").write_bytes(TABLE)
    for name, command in {
        "out.tsv": ["convert", "log.csv"],
        "out.pb": ["convert", "log.csv"],
        "predictions.csv": ["replay", "log.csv", "--predictions"],
        "simulated.csv": ["simulate", "--tasks", 300],
        "prior.json": ["simulate", "--tasks", 1, "--true-prior"],
    }.items():
        run(*command, name)
        run(*command, f"{name}.{kind}")
        packed = (tmp_path / f"{name}.{kind}").read_bytes()
        assert UNPACK[kind](packed) == (tmp_path / name).read_bytes() != b""
    assert run("convert", f"out.pb.{kind}", "-").stdout == TABLE.decode()
    flags = ["replay", "simulated.csv", "--json", "--prior-file"]
    assert run(*flags, f"prior.json.{kind}").stdout == run(*flags, "prior.json").stdout
    assert ".csv or .tsv" in run("convert", "log.csv", f"out.xlsx.{kind}", check=False).stderr
    (tmp_path / f"full.csv.{kind}").symlink_to("/dev/full")
    assert "No space" in run("convert", "log.csv", f"full.csv.{kind}", check=False).stderr


@each_kind
def test_a_recording_that_is_cut_short_is_refused_and_salvaged(run, tmp_path, kind):
    run("simulate", "whole.pb", "--tasks", 1000)
    packed = PACK[kind]((tmp_path / "whole.pb").read_bytes())
    for kept in (len(packed) - 1, len(packed) // 2):
        (tmp_path / "cut").write_bytes(packed[:kept])
        assert "cut short" in run("convert", "cut", "out.pb", check=False).stderr
    assert "cut short" in run("convert", "cut", "saved.pb", "--salvage").stderr
    saved = run("convert", "saved.pb", "-").stdout
    assert saved.count("\n") > 5000
    assert run("convert", "whole.pb", "-").stdout.startswith(saved)


@each_kind
def test_a_producer_follows_a_log_that_is_compressed_and_grows(run, tmp_path, kind):
    head = TABLE[: TABLE.index(b"\n", 200) + 1]
    sent = []
    for content in (head, PACK[kind](head), PACK[kind](head) + PACK[kind](TABLE[len(head) :])):
        (tmp_path / "log").write_bytes(content)
        result = run("replay", "log", "--data-dir", "state", "--producer", "feed", "--json")
        sent.append(json.loads(result.stdout)["replayed_rows"])
    first = head.count(b"\n") - 1
    assert sent == [first, 0, 60 - first]
