"""Input past a limit is refused by a process that has little memory and little CPU time."""

import os
import resource
import shutil
import tarfile
from itertools import chain, count, islice, repeat

import pytest
import zstandard

from evidence.model.limits import GIB, KIB, LIMITS, MIB
from tests.support import TAP_PROJECT, Done, Repo, overwrite, reseal

MEMORY, CPU_SECONDS = 200 * MIB, 30
RUN_ID = "20260101T000000000Z-0123456789abcdef"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def capped(repo, *args):
    process = repo.spawn(*args, "--json", preexec_fn=cap)
    printed = process.communicate()
    assert process.returncode >= 0, printed
    return Done(process.returncode, *printed)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("limits"))
    repo.commit(TAP_PROJECT)
    return repo, repo.run().path


def sparse(path, size, start=b""):
    overwrite(path, start)
    os.truncate(path, size)


def compressed(chunks):
    encoder = zstandard.ZstdCompressor(level=1).compressobj()
    return b"".join([*map(encoder.compress, chunks), encoder.flush()])


def zeros(size):
    """A frame of blocks that each repeat one byte, which costs nothing to make."""
    block = (128 * KIB << 3 | 1 << 1).to_bytes(3, "little") + b"\0"
    return zstandard.FRAME_HEADER + b"\x00\x58" + block * (size // (128 * KIB)) + b"\x01\0\0"


def header(name, size=0, kind=tarfile.REGTYPE):
    info = tarfile.TarInfo(name)
    info.size, info.type = size, kind
    return info.tobuf(tarfile.GNU_FORMAT, "utf-8")


def then_zeros(start):
    """One frame: these bytes as a raw block, then 64 GiB of zeros."""
    frame = zeros(64 * GIB)
    return frame[:6] + (len(start) << 3).to_bytes(3, "little") + start + frame[6:]


def rewritten(name, content):
    def damage(bundle):
        overwrite(bundle / name, content((bundle / name).read_bytes()))
        reseal(bundle)

    return damage


def last_row_repeated(times):
    return lambda table: table + table.splitlines(keepends=True)[-1] * times


def log_bomb(bundle):
    (bundle / "run.log").unlink()
    overwrite(bundle / "run.log.zst", zeros(64 * GIB))
    reseal(bundle)


def many_files(bundle):
    for number in range(LIMITS.files):
        os.link(bundle / "run.log" if number % 2 else bundle / "LOCKED", bundle / str(number))


BUNDLES = {
    "sparse_manifest": lambda bundle: sparse(bundle / "manifest.tsv", 8 * GIB),
    "sparse_tests": lambda bundle: sparse(bundle / "tests.tsv", 8 * GIB),
    "sparse_log": lambda bundle: sparse(bundle / "run.log", 100 * GIB),
    "log_bomb": log_bomb,
    "many_files": many_files,
    "deep_folders": lambda bundle: bundle.joinpath(*"a" * 100).mkdir(parents=True),
    "deep_json": rewritten("effective-config.redacted.json", lambda _: b"[" * (8 * MIB)),
    "long_line": rewritten("tests.tsv", lambda table: table + b"x" * (16 * MIB)),
    "many_steps": rewritten("result.tsv", last_row_repeated(200_000)),
    "many_tests": rewritten("tests.tsv", last_row_repeated(LIMITS.tests)),
    "many_checksums": lambda bundle: overwrite(bundle / "checksums.sha256", b"ab\n" * (5 * MIB)),
}


def cases(names):
    """Those that take seconds run only with FAULT_POINTS=all."""
    slow = {"many_tests", "endless_folders", "endless_members"}
    return [name for name in names if name not in slow or os.environ.get("FAULT_POINTS") == "all"]


@pytest.mark.parametrize("name", cases(BUNDLES))
def test_a_bundle_past_a_limit_is_refused(recorded, tmp_path, name):
    repo, original = recorded
    BUNDLES[name](bundle := shutil.copytree(original, tmp_path / original.name))
    done = capped(repo, "validate", bundle)
    assert done.status == 1 and "limit_exceeded" in done.codes, done.stdout


def members(name_of, many):
    return compressed(header(name_of(number)) for number in islice(count(), many))


LONG_PATH = "/".join(["\N{GRINNING FACE}" + "n" * 240] * 7)
PACKS = {
    "huge_member": lambda: then_zeros(header(f"{RUN_ID}/run.log", 15 * GIB)),
    "huge_header": lambda: then_zeros(header("name", 7 * GIB, tarfile.GNUTYPE_LONGNAME)),
    "endless_padding": lambda: then_zeros(header(f"{RUN_ID}/run.log")),
    "endless_members": lambda: members(lambda number: f"{RUN_ID}/{number}", LIMITS.files + 10),
    "endless_folders": lambda: compressed(repeat(header("a", kind=tarfile.DIRTYPE) * 1000, 1000)),
    "long_names": lambda: members(lambda number: f"{RUN_ID}/{LONG_PATH}/{number}", 12_000),
    "long_name": lambda: compressed(chain([header(f"{RUN_ID}/{'n' * 256}")], [bytes(1024)])),
    "deep_name": lambda: compressed([header(RUN_ID + "/a" * 9), bytes(1024)]),
}


@pytest.mark.parametrize("name", cases(PACKS))
def test_a_pack_that_expands_without_end_is_refused(recorded, tmp_path, name):
    (pack := tmp_path / "bomb.tar.zst").write_bytes(PACKS[name]())
    done = capped(recorded[0], "unpack", pack)
    assert (done.status, done.codes) == (1, {"limit_exceeded"}), done.stdout


@pytest.mark.parametrize("limit", ["pack_members", "pack_names_bytes", "pack_bytes", "files"])
def test_pack_writes_nothing_that_unpack_would_refuse(recorded, tmp_path, monkeypatch, limit):
    repo, bundle = recorded
    pack = repo.ask("pack", bundle, "--output", tmp_path / "first").path
    monkeypatch.setitem(vars(LIMITS), limit, 3)
    assert repo.ask("unpack", pack).codes == {"limit_exceeded"}
    assert repo.ask("pack", bundle, "--output", tmp_path / "second").codes == {"limit_exceeded"}
    assert list(tmp_path.iterdir()) == [pack]


def test_a_sparse_pack_is_refused(recorded, tmp_path):
    sparse(pack := tmp_path / "sparse.tar.zst", 8 * GIB, zeros(0)[:6])
    assert capped(recorded[0], "validate", pack).codes == {"limit_exceeded"}


def test_a_pack_that_no_folder_could_hold_is_refused(recorded, tmp_path):
    content = [header(f"{RUN_ID}/a"), header(f"{RUN_ID}/a/b/c"), bytes(1024)]
    (pack := tmp_path / "p.tar.zst").write_bytes(compressed(content))
    assert recorded[0].ask("unpack", pack).codes == {"duplicate_key"}


INDEXES = {
    "sparse_index": lambda path: sparse(path, 8 * GIB),
    "many_pins": lambda path: overwrite(path, b"ab\n" * (5 * MIB)),
    "long_pin": lambda path: overwrite(path, path.read_bytes() + b"x" + b"\t" * (15 * MIB)),
}


@pytest.mark.parametrize("name", INDEXES)
def test_an_index_past_a_limit_is_refused(pinned, name):
    INDEXES[name](pinned.path / "baselines/index.tsv")
    done = capped(pinned, "gate")
    assert (done.status, done.codes) == (1, {"limit_exceeded"}), done.stdout


def test_an_escape_in_the_index_names_no_capability(pinned):
    index = pinned.path / "baselines/index.tsv"
    overwrite(index, index.read_text().replace("\ntests", "\n\\u0074ests"))
    assert pinned.ask("validate").codes == {"malformed"}


def test_a_huge_configuration_is_refused(project):
    sparse(project.path / "evidence.toml", 8 * GIB)
    done = capped(project, "run", "--scenario", "test")
    assert (done.status, done.codes) == (2, {"limit_exceeded"})
