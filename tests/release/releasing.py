"""A project to release, and ways to tamper with its file."""

import hashlib
import io
import json
import tarfile

import zstandard

BUILD = """
    echo 1..3; echo ok 1 - add; echo ok 2 - refund
    echo 'not ok 3 - flaky'
    exit 1
    """

POLICY = """
    [scenarios.test]
    command = ["sh", "test.sh"]
    result = { format = "tap" }

    [scenarios.build]
    command = "cp app.py app.whl && echo built"
    products = ["app.whl"]

    [scenarios.device]
    command = "false"

    [capabilities.tests]
    scenario = "test"
    min_passed = 2
    quarantine = [{ test = "*flaky", reason = "a slow server", owner = "payments", until = 2999-01-01 }]

    [capabilities.refunds]
    scenario = "test"
    min_passed = 2
    must_pass = ["*refund"]
    quarantine = [{ test = "*flaky", reason = "a slow server", owner = "payments", until = 2999-01-01 }]

    [capabilities.wheel]
    scenario = "build"

    [capabilities.device]
    scenario = "device"
    waiver = { reason = "the lab is closed", owner = "hardware", until = 2999-01-01 }
    """

# Four capabilities, one quarantined test and one waiver.
PROJECT = {"evidence.toml": POLICY, "test.sh": BUILD, "app.py": "print('app')\n"}
TRUST = '\n    [trust]\n    keys = ["release.pub"]\n'


def members(path):
    with zstandard.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        return {info.name: tar.extractfile(info).read() for info in tar}


def write(path, files):
    with zstandard.open(path, "wb") as stream, tarfile.open(fileobj=stream, mode="w|") as tar:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return path


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def seal(files, folder="release"):
    """Seal a folder again, as anyone could. Returns the digest of its LOCKED."""
    names = sorted(name.partition("/")[2] for name in files if name.startswith(f"{folder}/"))
    listed = (name for name in names if name not in ("LOCKED", "checksums.sha256"))
    listing = "".join(f"{sha256(files[f'{folder}/{name}'])}  {name}\n" for name in listed).encode()
    files[f"{folder}/checksums.sha256"] = listing
    files[f"{folder}/LOCKED"] = files[f"{folder}/LOCKED"][:-65] + sha256(listing).encode() + b"\n"
    return sha256(files[f"{folder}/LOCKED"])


def forge(source, target, change, *, keep_signature=True):
    """Write a copy with `change(files, document)` applied, and sealed again."""
    files = members(source)
    document = json.loads(files["release/release.json"])
    dated = document["decided_at_utc"]
    change(files, document)
    files["release/release.json"] = json.dumps(document, indent=1).encode() + b"\n"
    files["release/LOCKED"] = files["release/LOCKED"].replace(
        dated.encode(), document["decided_at_utc"].encode()
    )
    seal(files)
    if not keep_signature:
        files.pop("release.intoto.jsonl", None)
    return write(target, files)
