"""Commands that root runs on the data of a service with a user of its own."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")

SERVICE = 54321


@pytest.fixture
def root(binary):
    """Root's directory, which all may enter, with the command and the service's `home`."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o755)
        shutil.copy(binary, root / "priorstream")
        (root / "log.csv").write_text("task,y\n" + "".join(f"{i % 7},{i % 5}\n" for i in range(50)))
        (root / "home").mkdir(0o700)
        os.chown(root / "home", SERVICE, SERVICE)
        yield root


def command(root, user, *arguments):
    result = subprocess.run(
        [root / "priorstream", *arguments],
        cwd=root,
        user=user,
        group=user,
        extra_groups=[],
        umask=0o077,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def owners(directory):
    paths = [directory, *directory.rglob("*")]
    assert len(paths) > 1
    return {(path.stat().st_uid, path.stat().st_gid) for path in paths}


@pytest.mark.parametrize(
    "arguments",
    [
        ["inspect", "--data-dir", "home/data"],
        ["backup", "home/copy", "--data-dir", "home/data"],
        ["replay", "log.csv", "--data-dir", "home/data"],
        ["replay", "log.csv", "--data-dir", "home/deep/er"],
    ],
)
def test_what_root_leaves_belongs_to_the_service(root, arguments):
    command(root, SERVICE, "replay", "log.csv", "--data-dir", "home/data")
    command(root, 0, *arguments)
    assert owners(root / "home") == {(SERVICE, SERVICE)}
    command(root, SERVICE, "replay", "log.csv", "--data-dir", arguments[-1])


@pytest.mark.parametrize(
    ("backup", "target"),
    [("copy", "home/restored"), ("home/copy", "restored"), ("copy", "home/made")],
)
def test_a_restore_by_root_is_for_the_service(root, backup, target):
    command(root, SERVICE, "replay", "log.csv", "--data-dir", "home/data")
    command(root, 0, "backup", backup, "--data-dir", "home/data")
    (root / "home/made").mkdir()
    command(root, 0, "restore", backup, "--data-dir", target)
    assert owners(root / target) == {(SERVICE, SERVICE)}
    command(root, SERVICE, "replay", "log.csv", "--data-dir", target)


def test_a_directory_that_the_service_shares_with_root_stays_usable(root):
    data = root / "data"
    data.mkdir()
    os.chown(data, 0, SERVICE)
    data.chmod(0o2770)
    command(root, SERVICE, "replay", "log.csv", "--data-dir", "data")
    (data / "RESERVE").unlink()
    command(root, 0, "inspect", "--data-dir", "data")
    command(root, SERVICE, "replay", "log.csv", "--data-dir", "data")


def test_roots_own_data_stays_roots(root):
    command(root, 0, "replay", "log.csv", "--data-dir", "data")
    command(root, 0, "backup", "copy", "--data-dir", "data")
    command(root, 0, "restore", "copy", "--data-dir", "restored")
    assert owners(root / "data") == owners(root / "restored") == {(0, 0)}
