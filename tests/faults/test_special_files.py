"""FIFOs, devices and links are refused without being opened."""

import os
import stat
import sys

import pytest

from tests.faults.injection import Child


def device(path):
    try:
        os.mknod(path, stat.S_IFCHR | 0o600, os.stat(os.devnull).st_rdev)
    except PermissionError:
        pytest.skip("this user cannot make a device")


def link(path):
    (target := path.parents[3] / "elsewhere").write_text("x")
    path.symlink_to(target)


def never_opening(repo, is_forbidden, *args):
    def watch(event, details):
        if event == "open" and is_forbidden(str(details[0])):
            os._exit(99)

    done = Child(repo, args, prepare=lambda: sys.addaudithook(watch)).wait()
    assert done.status != 99, "it was opened"
    return done


@pytest.mark.parametrize("make", [os.mkfifo, device, link])
def test_none_is_opened_in_the_store(pinned, make):
    [bundle] = (pinned.path / "baselines/tests").iterdir()
    assert pinned.ask("keygen", "../key").status == 0
    sign, gate = ("sign", "tests", "--key", "../key"), ("gate", "--trust", "../key.pub")
    pack = ("pack", bundle, "--output", "../p.tar.zst")
    assert pinned.ask(*sign).status == pinned.ask(*gate).status == 0
    places = {
        bundle / "manifest.tsv": [gate, ("show", bundle), ("pin", "tests", bundle)],
        bundle / "run.log": [gate, ("validate", bundle)],
        bundle / "LOCKED": [pack],
        bundle.with_name(f"{bundle.name}.intoto.jsonl"): [gate, sign, pack, ("pin", "tests", bundle)],
        pinned.path / "baselines/index.tsv": [gate, ("pin", "tests", bundle), ("prune", "--yes")],
    }
    for path, commands in places.items():
        saved = path.rename(pinned.path.parent / "saved")
        make(path)
        for command in commands:
            done = never_opening(pinned, str(path).__eq__, *command)
            assert done.status == 1, (command, done.stdout)
            assert done.codes & {"symlink", "unexpected_file", "malformed"}, (command, done.stdout)
        saved.replace(path)


@pytest.mark.parametrize("command", ["mkfifo", "ln -s /dev/null", "ln -s plain"])
def test_none_is_attached(repo, command):
    repo.commit(
        {
            "evidence.toml": f"""
                [scenarios.test]
                command = "cd {{out}} && echo x > plain && {command} special"
                attachments = ["{{out}}/*"]
                """
        }
    )
    done = never_opening(repo, lambda path: path.endswith("special"), "run", "--scenario", "test")
    assert "not_attached" in done.warnings
    assert [path.name[-5:] for path in (done.path / "attachments").iterdir()] == ["plain"]
