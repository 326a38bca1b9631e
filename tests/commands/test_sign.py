"""Signatures, and whose count."""

import base64
import hashlib
import json
import shutil
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key

from tests.commands.batch_support import FAIL, copy_of, cue, runs_of, seeded_project
from tests.support import Repo, overwrite, reseal


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("sign") / "repo")
    repo.commit(seeded_project(""))
    assert [repo.run().status, repo.run().status] == [0, 0]
    return repo


@pytest.fixture
def signer(origin, tmp_path):
    """A project with two runs. The keys `../ours` and `../theirs` lie beside it."""
    repo = copy_of(origin, tmp_path / "repo")
    assert [repo.ask("keygen", f"../{name}").status for name in ("ours", "theirs")] == [0, 0]
    return repo


@pytest.fixture
def run(signer):
    return runs_of(signer)[0]


def sign(repo, bundle, key="ours"):
    done = repo.ask("sign", bundle, "--key", f"../{key}")
    assert done.status == 0
    return Path(done.json["signature"])


def distrust(repo, *arguments):
    """The codes of `--trust ours`, where there are any."""
    done = repo.ask(*arguments, "--trust", "../ours.pub")
    assert done.status == (1 if done.codes else 0)
    return done.codes


def statement_in(file):
    return json.loads(base64.b64decode(json.loads(file.read_text())["payload"]))


def encoded(payload):
    return b"DSSEv1 28 application/vnd.in-toto+json " + str(len(payload)).encode() + b" " + payload


def envelope_of(statement, key_file, encode=base64.b64encode):
    """As another producer would write it: with no key id, and spaces."""
    payload = json.dumps(statement).encode()
    signature = load_pem_private_key(key_file.read_bytes(), None).sign(encoded(payload))
    fields = {"payload": encode(payload).decode(), "signatures": [{"sig": encode(signature).decode()}]}
    return json.dumps(fields | {"payloadType": "application/vnd.in-toto+json"})


def trust_table(repo, table='keys = ["release.pub"]'):
    public = (repo.path.parent / "ours.pub").read_bytes()
    repo.commit(seeded_project("", rest=f"[trust]\n{table}") | {"release.pub": public})


def test_the_envelope_follows_dsse_and_in_toto(signer, run, tmp_path):
    before = {path: path.read_bytes() for path in run.iterdir()}
    file = sign(signer, run)
    assert file == run.with_name(run.name + ".intoto.jsonl")
    assert {path: path.read_bytes() for path in run.iterdir()} == before

    envelope = json.loads(file.read_text())
    assert envelope["payloadType"] == "application/vnd.in-toto+json"
    load_pem_public_key((tmp_path / "ours.pub").read_bytes()).verify(
        base64.b64decode(envelope["signatures"][0]["sig"]), encoded(base64.b64decode(envelope["payload"]))
    )
    statement = statement_in(file)
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["predicateType"] == "https://in-toto.io/attestation/test-result/v0.1"
    assert [subject["digest"] for subject in statement["subject"]] == [
        {"sha256": hashlib.sha256(before[run / "LOCKED"]).hexdigest()},
        {"gitCommit": signer.git("rev-parse", "HEAD")},
    ]
    assert statement["predicate"]["result"] == "PASSED"
    assert [item["name"] for item in statement["predicate"]["configuration"]] == ["scenario:test"]


def test_the_statement_claims_no_more_than_the_bundle(signer, tmp_path):
    failed = signer.run(env=cue(tmp_path, {1: FAIL}))
    shard = signer.ask("batch", "--scenario", "test", "--runs", "2", "--shard", "1/2")
    signer.write({"notes.txt": "draft"})
    statements = [statement_in(sign(signer, done.path)) for done in (failed, shard, signer.run())]
    assert [each["predicate"]["result"] for each in statements] == ["FAILED", "WARNED", "WARNED"]
    assert [len(each["subject"]) for each in statements] == [2, 2, 1]  # A dirty run names no commit.


def test_signatures_add_up_and_one_trusted_is_enough(signer, run):
    assert distrust(signer, "validate", run) == {"signature_missing"}
    sign(signer, run, "theirs")
    assert distrust(signer, "validate", run) == {"signature_untrusted"}
    file = sign(signer, run)
    assert len(sign(signer, run).read_text().splitlines()) == 2
    assert distrust(signer, "validate", run) == set()

    theirs, ours = file.read_text().splitlines()
    file.write_text(f"not an envelope\r\n{theirs}\r\n\r\n\ufeff{ours}\r\n")
    assert distrust(signer, "validate", run) == set()


def test_an_edited_and_resealed_bundle_fails_trust_alone(signer, run):
    sign(signer, run)
    reseal(run, build_version="v9")
    assert signer.ask("pin", "tests", run).status == 0
    assert signer.ask("gate").status == 0
    assert distrust(signer, "validate", run) == distrust(signer, "gate") == {"signature_invalid"}


def test_a_signature_copied_from_another_bundle(signer):
    signed, other = runs_of(signer)
    shutil.copy(sign(signer, signed), f"{other}.intoto.jsonl")
    assert distrust(signer, "validate", other) == {"signature_invalid"}


def test_another_key_under_the_trusted_key_id(signer, run):
    file = sign(signer, run)
    genuine = json.loads(file.read_text())
    file.unlink()
    forged = json.loads(sign(signer, run, "theirs").read_text())
    forged["signatures"][0]["keyid"] = genuine["signatures"][0]["keyid"]
    file.write_text(json.dumps(forged))
    assert distrust(signer, "validate", run) == {"signature_invalid"}


def test_damaged_envelopes(signer, run):
    file = sign(signer, run)
    line = file.read_text()
    good = json.loads(line)
    changes = [
        {"signatures": []},
        {"signatures": "sig"},
        {"signatures": [{"sig": 7}]},
        {"signatures": [good["signatures"][0] | {"sig": ""}]},
        {"payload": base64.b64encode(base64.b64decode(good["payload"]) + b" ").decode()},
        {"payload": "é"},
        {"payloadType": "application/json"},
    ]
    for text in (line[:-20], "[]", "null", "[" * 100_000, *(json.dumps(good | change) for change in changes)):
        file.write_text(text)
        assert distrust(signer, "validate", run) == {"signature_invalid"}, text[:200]


def test_what_else_a_trusted_key_signed_does_not_count(signer, run, tmp_path):
    file = sign(signer, run)
    statement = statement_in(file)
    file.write_text(envelope_of(statement, tmp_path / "ours", base64.urlsafe_b64encode))
    assert distrust(signer, "validate", run) == set()
    for change in (
        {"predicateType": "https://slsa.dev/provenance/v1"},
        {"predicate": {"result": "FAILED", "configuration": []}},
        {"subject": []},
        # This bundle's LOCKED as a mere product of another bundle.
        {"subject": [{"name": "other/LOCKED", "digest": {"sha256": "0" * 64}}, *statement["subject"]]},
    ):
        file.write_text(envelope_of(statement | change, tmp_path / "ours"))
        assert distrust(signer, "validate", run) == {"signature_invalid"}, change


def test_a_damaged_bundle_or_a_pack_is_not_signed(signer, run):
    assert signer.ask("pack", run, "--output", "../pack").status == 0
    assert signer.ask("sign", "../pack", "--key", "../ours").codes == {"bad_usage"}
    overwrite(run / "run.log", "edited")
    done = signer.ask("sign", run, "--key", "../ours")
    assert (done.status, "checksum_mismatch" in done.codes) == (1, True)
    assert not list(signer.path.parent.rglob("*.intoto.jsonl"))


def test_a_batch_signature_covers_its_runs_and_no_others(signer):
    signed, other = (signer.ask("batch", "--scenario", "test") for _ in range(2))
    [[child], [stranger]] = ([run["path"] for run in done.json["runs"]] for done in (signed, other))
    sign(signer, signed.path)
    assert distrust(signer, "validate", signed.path, child) == set()
    assert distrust(signer, "validate", stranger) == {"signature_missing"}
    reseal(Path(child), build_version="v9")
    assert distrust(signer, "validate", child) == {"signature_missing"}


def test_a_signed_run_does_not_vouch_for_its_batch(signer):
    batch = signer.ask("batch", "--scenario", "test")
    sign(signer, batch.json["runs"][0]["path"])
    assert distrust(signer, "validate", batch.path) == {"signature_missing"}


def test_only_validate_and_gate_demand_a_signature(signer):
    trust_table(signer)
    run = signer.run().path
    assert signer.ask("pin", "tests", run).status == signer.ask("pack", run, "-o", "../pack").status == 0
    assert signer.ask("validate", run).codes == signer.ask("gate").codes == {"signature_missing"}
    assert signer.ask("gate", "--allow-stale").codes == {"signature_missing"}
    sign(signer, "tests")
    assert signer.ask("gate").status == 0
    assert signer.ask("gate", "--trust", "../theirs.pub").codes == {"signature_untrusted"}


def test_the_gate_reads_trusted_keys_from_head(signer, tmp_path):
    trust_table(signer)
    run = signer.run().path
    sign(signer, run, "theirs")
    assert signer.ask("pin", "tests", run).status == 0
    shutil.copy(tmp_path / "theirs.pub", signer.path / "release.pub")
    assert signer.ask("gate", "--allow-stale").codes == {"signature_untrusted"}
    signer.write(seeded_project(""))
    assert signer.ask("gate", "--allow-stale").codes == {"signature_untrusted"}

    trust_table(signer, 'keys = ["../theirs.pub"]')
    outside = signer.ask("gate", "--allow-stale")
    assert (outside.status, outside.codes) == (2, {"bad_key"})


def test_where_no_signature_is_required_only_a_false_one_is_refused(signer, run):
    trust_table(signer, 'keys = ["release.pub"]\nrequire_signature = false')
    assert signer.ask("validate", run).status == 0
    assert distrust(signer, "validate", run) == {"signature_missing"}
    sign(signer, run, "theirs")
    done = signer.ask("validate", run)
    assert (done.status, done.warnings) == (0, {"signature_untrusted"})
    sign(signer, run)
    reseal(run, build_version="v9")
    assert signer.ask("validate", run).codes == {"signature_invalid"}


def test_a_signature_may_be_required_while_the_key_stays_outside(project, tmp_path):
    config = (project.path / "evidence.toml").read_text()
    project.commit({"evidence.toml": config + "[trust]\nrequire_signature = true\n"})
    project.ask("keygen", tmp_path / "key")
    project.ask("pin", "tests", project.run().path)
    project.ask("sign", "tests", "--key", tmp_path / "key")
    assert project.ask("gate").codes == project.ask("validate").codes == {"bad_key"}
    assert project.ask("gate", "--trust", tmp_path / "key.pub").status == 0

    trusting = config + '[trust]\nkeys = ["key.pub"]\n'
    project.commit({"evidence.toml": trusting, "key.pub": (tmp_path / "key.pub").read_bytes()})
    assert project.ask("validate").status == 0
    assert project.ask("validate", "--trust", tmp_path / "key.pub").codes == {"signature_missing"}
