"""`pack` and `unpack`, and packs that are not what they should be."""

import io
import os
import tarfile

import pytest
import zstandard

from tests.commands.batch_support import copy_of, files_in, runs_of, said, seeded_project
from tests.support import Repo, overwrite, reseal


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A project with a signed batch pinned and committed. Its key and its pack lie beside it."""
    repo = Repo(tmp_path_factory.mktemp("pack") / "repo")
    repo.commit(seeded_project("seeds = [1, 2]"))
    batch = repo.ask("batch", "--capability", "tests").path
    for command in (
        ("keygen", "../key"),
        ("sign", batch, "--key", "../key"),
        ("pin", "tests", batch),
        ("pack", batch, "--output", "../batch.tar.zst"),
    ):
        assert repo.ask(*command).status == 0
    repo.commit()
    return repo


@pytest.fixture
def pack(origin):
    return origin.path.with_name("batch.tar.zst")


@pytest.fixture
def receiver(repo):
    repo.write(seeded_project("seeds = [1, 2]"))
    return repo


def members_of(pack):
    with zstandard.open(pack) as stream, tarfile.open(fileobj=io.BytesIO(stream.read())) as tar:
        return [(info, tar.extractfile(info).read()) for info in tar]


def tar_of(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        for info, data in members:
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def member(name, kind=tarfile.REGTYPE, link=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, link
    return info, b""


def test_the_same_bytes_from_any_clone_or_from_a_pack(origin, pack, tmp_path):
    before = os.umask(0o077)
    try:
        clone = origin.clone(tmp_path / "clone", "--config", "core.autocrlf=true")
        for path in (clone.path / "baselines").rglob("*"):
            os.utime(path, (1e9, 1e9))
        for name, source in {"of-clone": "tests", "of-pack": pack}.items():
            assert clone.ask("pack", source, "--output", tmp_path / name).status == 0
            assert (tmp_path / name).read_bytes() == pack.read_bytes()
    finally:
        os.umask(before)
    owners = {(info.mtime, info.uid, info.gid, info.uname, info.mode) for info, _ in members_of(pack)}
    assert owners == {(0, 0, 0, "", 0o444)}


def test_validate_reads_a_pack_in_place_with_its_signature(pack, repo):
    before = files_in(pack.parent) | files_in(repo.path)
    done = repo.ask("validate", pack, "--trust", pack.with_name("key.pub"), "--require-verified", "--no-repo")
    assert (done.status, done.json["bundles"][0]["summary"]["total"]) == (0, 2)
    assert files_in(pack.parent) | files_in(repo.path) == before


def test_unpack_files_a_batch_with_its_runs_and_signature(pack, receiver):
    receiver.commit()
    done = receiver.cli("unpack", pack)
    assert done.stdout.splitlines()[-1].startswith("EVIDENCE_BATCH_DIR=")
    assert (done.path.parent.name, len(runs_of(receiver))) == ("evidence-batches", 2)
    assert receiver.ask("validate", done.path, "--trust", pack.with_name("key.pub")).status == 0
    assert receiver.git("status", "--porcelain") == ""

    before = files_in(receiver.path)
    assert receiver.cli("unpack", pack).status == 0
    assert files_in(receiver.path) == before


def test_a_lone_run_travels_too(origin, receiver, tmp_path):
    run, pack = runs_of(origin)[0], tmp_path / "new/run.tar.zst"
    assert origin.ask("pack", run.name, "--output", pack).status == 0
    done = receiver.cli("unpack", pack)
    assert done.stdout.splitlines()[-1] == f"EVIDENCE_DIR={receiver.path}/artifacts/evidence/{run.name}"


def test_unpack_overwrites_nothing(origin, pack, tmp_path):
    holder = copy_of(origin, tmp_path / "holder")
    reseal(runs_of(holder)[1], build_version="v9")
    before = files_in(holder.path)
    done = holder.ask("unpack", pack)
    assert (done.status, done.codes, files_in(holder.path)) == (1, {"already_exists"}, before)


def assert_refused(receiver, hostile, code, named=""):
    before = files_in(receiver.path.parent)
    for command in ("validate", "unpack", "merge"):
        done = receiver.ask(command, hostile)
        assert (done.status, code in done.codes, named in said(done)) == (1, True, True), done.stdout
    assert files_in(receiver.path.parent) == before


@pytest.mark.parametrize(
    ("name", "kind", "link", "code"),
    [
        ("{id}/link", tarfile.SYMTYPE, "../../../../outside", "symlink"),
        ("{id}/hard", tarfile.LNKTYPE, "{id}/LOCKED", "symlink"),
        ("{id}/LOCKED", tarfile.REGTYPE, "", "duplicate_key"),
        ("{id}.intoto.jsonl", tarfile.REGTYPE, "", "duplicate_key"),
        ("../../../outside", tarfile.REGTYPE, "", "unsafe_path"),
        ("{id}/" + "long" * 30 + "/../../../../../outside", tarfile.REGTYPE, "", "unsafe_path"),
        ("{tmp}/outside", tarfile.REGTYPE, "", "unsafe_path"),
        ("{id}/pipe", tarfile.FIFOTYPE, "", "unexpected_file"),
        ("{id}/extra.txt", tarfile.REGTYPE, "", "unexpected_file"),
        ("evidence.toml", tarfile.REGTYPE, "", "unexpected_file"),
    ],
)
def test_a_hostile_member_is_refused_by_name(pack, receiver, tmp_path, name, kind, link, code):
    members = members_of(pack)
    places = {"id": members[0][0].name.split("/")[0], "tmp": tmp_path}
    members.append(member(name.format(**places), kind, link.format(**places)))
    (hostile := tmp_path / "hostile.tar.zst").write_bytes(zstandard.compress(tar_of(members)))
    assert_refused(receiver, hostile, code, name.format(**places).rpartition("/")[2])


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: b"", id="empty"),
        pytest.param(lambda data: data[:5], id="header only"),
        pytest.param(lambda data: data[: len(data) // 2], id="half"),
        pytest.param(lambda data: data[:-1], id="last byte lost"),
        pytest.param(lambda data: data + data, id="two packs"),
        pytest.param(lambda data: data[:-1] + bytes([data[-1] ^ 1]), id="wrong checksum"),
        pytest.param(
            lambda data: zstandard.compress(zstandard.decompress(data, 2**20)[:-1024]), id="cut tar"
        ),
    ],
)
def test_a_damaged_pack_is_refused(pack, receiver, tmp_path, damage):
    (hostile := tmp_path / "damaged.tar.zst").write_bytes(damage(pack.read_bytes()))
    assert_refused(receiver, hostile, "malformed", hostile.name)


def test_a_pack_without_one_of_its_runs_is_refused(origin, pack, receiver, tmp_path):
    lost = runs_of(origin)[0].name
    members = [(info, data) for info, data in members_of(pack) if not info.name.startswith(lost)]
    (hostile := tmp_path / "short.tar.zst").write_bytes(zstandard.compress(tar_of(members)))
    assert_refused(receiver, hostile, "missing_file", lost)


def test_a_damaged_bundle_is_not_packed(origin, tmp_path):
    holder = copy_of(origin, tmp_path / "holder")
    overwrite(runs_of(holder)[0] / "run.log", "edited")
    done = holder.ask("pack", runs_of(holder)[0], "--output", tmp_path / "new/run.tar.zst")
    assert (done.status, "checksum_mismatch" in done.codes, (tmp_path / "new").exists()) == (1, True, False)


def test_pack_replaces_only_a_pack(origin, pack, tmp_path):
    others = {"notes.txt": b"mine", "app.tar.zst": zstandard.compress(tar_of([member("app")]))}
    for name, data in others.items():
        (tmp_path / name).write_bytes(data)
        done = origin.ask("pack", "tests", "--output", tmp_path / name)
        assert (done.status, done.codes, (tmp_path / name).read_bytes()) == (2, {"already_exists"}, data)
    for source in (runs_of(origin)[0], "tests"):
        assert origin.ask("pack", source, "--output", tmp_path / "pack").status == 0
    assert (tmp_path / "pack").read_bytes() == pack.read_bytes()


def test_wrong_places(origin, tmp_path):
    for output in (tmp_path, runs_of(origin)[0] / "self.tar.zst", origin.path / "test.sh/pack"):
        done = origin.ask("pack", "tests", "--output", output)
        assert (done.status, done.codes) == (2, {"bad_usage"})
    assert origin.ask("unpack", tmp_path / "absent").codes == {"not_found"}
