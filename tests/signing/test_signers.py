"""One suite that every signer passes."""

import base64
import json
from dataclasses import dataclass, field

import pytest

from evidence.bundle.signing.options import SigningOptions, TrustOptions
from evidence.bundle.signing.signers import open_signer
from evidence.bundle.signing.verifier import load_verifier
from evidence.rules.trust import TrustFacts, trusted_signers
from tests.signing.stand_in import ISSUER, token
from tests.support import reseal

STATEMENT = {
    "_type": "https://in-toto.io/Statement/v1",
    "subject": [
        {"name": "seal", "digest": {"sha256": "ab" * 32}},
        {"name": "commit", "digest": {"gitCommit": "c" * 40}},
    ],
    "predicateType": "https://slsa.dev/verification_summary/v1",
    "predicate": {"verificationResult": "PASSED", "note": "größer"},
}


@dataclass
class Party:
    """How one signer signs and is trusted."""

    signing: SigningOptions
    trust: TrustOptions
    table: str
    env: dict = field(default_factory=dict)

    @property
    def signs(self):
        options = self.signing
        return (
            ["--keyless", "--sigstore-config", options.sigstore_config]
            if options.keyless
            else ["--key", options.key]
        )

    @property
    def trusted(self):
        options = self.trust
        if options.keys:
            return ["--trust", *options.keys]
        return [
            "--identity",
            *options.identities,
            "--issuer",
            ISSUER,
            "--sigstore-config",
            options.sigstore_config,
        ]


@pytest.fixture(params=["file ed25519", "file p256", "agent ed25519", "agent ecdsa", "keyless sigstore"])
def party(request, ask, tmp_path):
    """Makes signers of one kind. Their files are in `tmp_path`."""
    place, key_type = request.param.split()

    def make(name):
        if place == "keyless":
            request.getfixturevalue("sigstore")
            config, subject = tmp_path / "sigstore.json", f"{name}@example.test"
            table = f'identities = [{{ issuer = "{ISSUER}", subject = "{subject}" }}]\n'
            table += 'sigstore_config = "sigstore.json"'
            signing, trust = SigningOptions(None, True, config), TrustOptions((), [subject], ISSUER, config)
            return Party(signing, trust, table, {"SIGSTORE_ID_TOKEN": token(subject)})
        if place == "agent":
            key = request.getfixturevalue("agent_key")(name, key_type)
        else:
            key = tmp_path / name
            assert ask("keygen", key, "--type", key_type).status == 0
        return Party(SigningOptions(key), TrustOptions([tmp_path / f"{name}.pub"]), f'keys = ["{name}.pub"]')

    return make


def test_any_statement_is_signed_and_verified(party, monkeypatch):
    ours, seen = party("ours"), []
    for name, value in ours.env.items():
        monkeypatch.setenv(name, value)
    signed = open_signer(ours.signing).sign(STATEMENT)
    assert signed.line.count(b"\n") == 1 and signed.line.endswith(b"\n")
    verifier = load_verifier(ours.trust, None, None)

    def signers(mismatch):
        return trusted_signers(TrustFacts(signatures=verifier.signatures(signed.line, mismatch)))

    assert signers(seen.append) == (signed.signer,)
    assert seen[0]["predicate"] == STATEMENT["predicate"]
    assert seen[0]["subject"][0]["digest"] == STATEMENT["subject"][0]["digest"]
    assert "c" * 40 in json.dumps(seen[0])
    assert signers(lambda _: "it is about something else") == ()


def test_only_the_trusted_signer_counts(party, ask):
    ours, theirs = party("ours"), party("theirs")
    assert ask("validate", "run", *ours.trusted).codes == {"signature_missing"}
    stranger = ask("sign", "run", *theirs.signs, **theirs.env).json["signer"]
    done = ask("validate", "run", *ours.trusted)
    assert (done.status, done.codes) == (1, {"signature_untrusted"})
    assert stranger in done.json["findings"][0]["message"]
    signer = ask("sign", "run", *ours.signs, **ours.env).json["signer"]
    done = ask("validate", "run", *ours.trusted)
    assert (done.status, done.json["bundles"][0]["signers"]) == (0, [signer])


def test_a_changed_payload_or_bundle_is_refused(party, ask, tmp_path):
    ours, file = party("ours"), tmp_path / "run.intoto.jsonl"
    assert ask("sign", "run", *ours.signs, **ours.env).status == 0
    original = file.read_text()
    line = json.loads(original)
    payload = line.get("dsseEnvelope", line)["payload"]
    file.write_text(original.replace(payload, base64.b64encode(base64.b64decode(payload) + b" ").decode()))
    assert ask("validate", "run", *ours.trusted).codes == {"signature_invalid"}
    file.write_text(original)
    reseal(tmp_path / "run", build_version="v9")
    assert ask("validate", "run", *ours.trusted).codes == {"signature_invalid"}


def test_the_signature_travels_in_a_pack(party, ask):
    ours = party("ours")
    assert ask("sign", "run", *ours.signs, **ours.env).status == 0
    assert ask("pack", "run", "--output", "run.tar.zst").status == 0
    assert ask("validate", "run.tar.zst", *ours.trusted).status == 0


def test_the_gate_takes_its_signers_from_the_committed_table(party, project, tmp_path):
    ours, theirs = party("ours"), party("theirs")
    files = {path.name: path.read_bytes() for path in [*tmp_path.glob("*.pub"), *tmp_path.glob("*.json")]}
    config = (project.path / "evidence.toml").read_text()
    project.commit(files | {"evidence.toml": f"{config}[trust]\n{ours.table}\n"})
    assert project.ask("pin", "tests", project.run().path).status == 0
    assert project.ask("gate").codes == {"signature_missing"}
    signer = project.ask("sign", "tests", *ours.signs, env=ours.env).json["signer"]
    done = project.ask("gate")
    assert (done.status, done.json["capabilities"][0]["signers"]) == (0, [signer])
    assert signer in project.cli("gate").stdout
    assert project.ask("report", "--output", tmp_path / "report.html").status == 0
    assert f"Signed by {signer}" in (tmp_path / "report.html").read_text()
    assert project.ask("gate", *theirs.trusted).codes == {"signature_untrusted"}
