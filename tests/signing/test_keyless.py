"""What is particular to Sigstore. Every server here is a stand-in on loopback."""

import json
import shutil
import subprocess
import sys
from codecs import BOM_UTF8

import pytest

from tests.signing.stand_in import ISSUER, SUBJECT, WORKFLOW, StandIn, b64, token
from tests.support import ROOT, cli, reseal

SIGN = ("sign", "run", "--keyless", "--sigstore-config", "sigstore.json")
SAMPLES = ROOT / "tests/samples/v2/signers"


def trusting(subject=f"{WORKFLOW}@refs/tags/*", issuer=ISSUER, config="sigstore.json"):
    return ["--identity", subject, "--issuer", issuer, *(["--sigstore-config", config] if config else [])]


@pytest.fixture
def signed(ask, sigstore, tmp_path):
    """The file that holds a keyless signature of `run`."""
    assert ask(*SIGN, SIGSTORE_ID_TOKEN=token()).json["signer"] == f"{SUBJECT} (issuer {ISSUER})"
    return tmp_path / "run.intoto.jsonl"


def test_verifying_asks_no_server_and_writes_nothing(ask, sigstore, signed, tmp_path):
    asked = list(sigstore.requests)
    home = {name: str(tmp_path / "home") for name in ("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME")}
    assert ask("validate", "run", *trusting(), **home).status == 0
    # Without a configuration, the root is the public one that the library ships.
    assert ask("validate", "run", *trusting(config=None), **home).codes == {"signature_untrusted"}
    assert sigstore.requests == asked and not (tmp_path / "home").exists()


def test_a_wrong_issuer_identity_or_root_is_refused(ask, signed, tmp_path):
    with StandIn() as other:
        (tmp_path / "other.json").write_text(json.dumps(other.config))
    assert ask("keygen", "key").status == 0
    for options in [
        trusting(issuer="https://other.example.test"),
        trusting(WORKFLOW),
        trusting(f"{WORKFLOW}@refs/heads/*"),
        trusting(config="other.json"),
        ["--trust", "key.pub"],
    ]:
        done = ask("validate", "run", *options)
        assert (done.status, done.codes) == (1, {"signature_untrusted"}), options


@pytest.mark.parametrize("part", ["tlogs", "ctlogs"])
def test_a_root_with_another_log_is_refused(ask, sigstore, signed, tmp_path, part):
    with StandIn() as other:
        root = sigstore.config["trustedRoot"] | {part: other.config["trustedRoot"][part]}
    (tmp_path / "mixed.json").write_text(json.dumps(root))
    assert ask("validate", "run", *trusting(config="mixed.json")).codes == {"signature_invalid"}


def test_a_damaged_bundle_is_a_finding(ask, signed):
    line = json.loads(signed.read_text())
    material = line["verificationMaterial"]
    [entry] = material["tlogEntries"]
    for change in [
        {"tlogEntries": []},
        {"tlogEntries": [entry | {"integratedTime": str(int(entry["integratedTime"]) - 1)}]},
        {"tlogEntries": [entry | {"canonicalizedBody": b64(b"{}")}]},
        {"certificate": {"rawBytes": b64(b"none")}},
        {"certificate": None},
    ]:
        signed.write_text(json.dumps(line | {"verificationMaterial": material | change}))
        assert ask("validate", "run", *trusting()).codes == {"signature_invalid"}, change


def test_an_identity_on_the_command_line_ignores_the_committed_root(project, sigstore, signed, tmp_path):
    table = (project.path / "evidence.toml").read_text() + '[trust]\nsigstore_config = "s.json"\n'
    table += f'identities = [{{ issuer = "{ISSUER}", subject = "{SUBJECT}" }}]'
    project.commit({"evidence.toml": table, "s.json": json.dumps(sigstore.config)})
    assert project.ask("validate", tmp_path / "run").status == 0
    assert project.ask("sign", tmp_path / "run", "--keyless").codes == {"bad_usage"}
    assert project.ask("validate", tmp_path / "run", *trusting(config=None)).codes == {"signature_untrusted"}


@pytest.mark.parametrize("change", ["identity", "root", "other root", "public root"])
def test_a_change_of_who_is_trusted_weakens_the_policy(project, change):
    config = (project.path / "evidence.toml").read_text()
    config += f'[trust]\nidentities = [{{ issuer = "{ISSUER}", subject = "{SUBJECT}" }}]\n'
    with_root = config + 'sigstore_config = "a.json"'
    base = project.commit({"evidence.toml": with_root, "a.json": "{}"})
    changes = {
        "identity": {"evidence.toml": with_root.replace("tags/v2", "*")},
        "root": {"a.json": "{ }"},
        "other root": {"evidence.toml": with_root.replace("a.json", "b.json"), "b.json": "{}"},
        "public root": {"evidence.toml": config},
    }
    project.commit(changes[change])
    assert project.ask("check", "--base", base).codes == {"policy_weakened"}


def test_verifying_imports_no_signer():
    code = """import sys; from evidence.cli.dispatch import execute
assert execute(sys.argv[1:]) == 0
signers = ("evidence.bundle.signing.signers", "sigstore.sign")
print([name for name in sys.modules if name.startswith(signers)])"""
    pytest.importorskip("sigstore")
    command = [sys.executable, "-c", code, "validate", "run", *trusting()]
    assert subprocess.run(command, cwd=SAMPLES, capture_output=True, text=True).stdout.endswith("\n[]\n")


def test_a_github_job_is_asked_for_its_token(ask, sigstore):
    job = {"GITHUB_ACTIONS": "true", "ACTIONS_ID_TOKEN_REQUEST_URL": f"{sigstore.url}/token?job=1"}
    assert ask(*SIGN, **job).codes == {"no_identity"}  # The job lacks the permission.
    assert ask(*SIGN, **job, ACTIONS_ID_TOKEN_REQUEST_TOKEN="permit").status == 0
    assert ask("validate", "run", *trusting()).status == 0


@pytest.mark.parametrize("kind", ["none", "malformed", "expired", "audience"])
def test_without_a_usable_token_nothing_is_sent(ask, sigstore, kind):
    tokens = {"malformed": "a.b.c", "expired": token(lifetime=-30), "audience": token(audience="other")}
    done = ask(*SIGN, SIGSTORE_ID_TOKEN=tokens.get(kind, ""))
    assert (done.status, done.codes, sigstore.requests) == (2, {"no_identity"}, [])


def test_a_refusal_is_explained_without_the_token(ask, sigstore, tmp_path):
    sigstore.refusing = True
    done = ask(*SIGN, SIGSTORE_ID_TOKEN=(secret := token()))
    assert (done.status, done.codes) == (3, {"signing_failed"})
    assert "unknown issuer" in done.stdout and secret.split(".")[1] not in done.stdout + done.stderr
    assert not (tmp_path / "run.intoto.jsonl").exists()


def test_a_configuration_as_users_save_it(ask, sigstore, tmp_path):
    text, file = json.dumps(sigstore.config, indent=1), tmp_path / "sigstore.json"
    file.write_bytes(BOM_UTF8 + text.replace("\n", "\r\n").encode())
    assert ask(*SIGN, SIGSTORE_ID_TOKEN=token()).status == ask("validate", "run", *trusting()).status == 0
    for data in [b"", b"[]", b"{}", b"\xff", text.encode("utf-16")]:
        file.write_bytes(data)
        assert ask(*SIGN, SIGSTORE_ID_TOKEN=token()).codes == {"bad_key"}
        assert ask("validate", "run", *trusting()).codes == {"bad_key"}


def test_half_or_empty_options_never_switch_the_check_off(ask):
    for options in [["--identity", SUBJECT], ["--issuer", ISSUER], trusting(""), trusting(issuer="")]:
        assert ask("validate", "run", *options).codes == {"bad_usage"}
    assert ask(*SIGN, "--key", "key").codes == {"bad_usage"}


def test_a_missing_extra_is_exit_2_with_the_command(ask, monkeypatch):
    monkeypatch.setitem(sys.modules, "sigstore", None)
    for done in (ask(*SIGN), ask("validate", "run", *trusting(config=None))):
        assert (done.status, done.codes) == (2, {"missing_extra"})
        assert "pip install" in done.json["findings"][0]["hint"]


@pytest.mark.parametrize("signer", ["p256", "agent", "keyless"])
def test_the_stored_signatures_still_verify(signer):
    """The keyless certificate expired long ago. It was valid when the log took the signature."""
    if signer == "keyless":
        pytest.importorskip("sigstore")
    options = trusting() if signer == "keyless" else ["--trust", f"{signer}.pub"]
    done = cli("validate", "run", *options, "--json", cwd=SAMPLES)
    assert (done.status, len(done.json["bundles"][0]["signers"])) == (0, 1)


@pytest.mark.interop
@pytest.mark.skipif(not shutil.which("cosign"), reason="needs cosign")
def test_cosign_verifies_a_keyless_signature_offline(sigstore, signed, tmp_path):
    printed = subprocess.run(["cosign", "version", "--json"], capture_output=True, check=True).stdout
    if tuple(map(int, json.loads(printed)["gitVersion"].lstrip("v").split("+")[0].split(".")[:3])) < (
        3,
        0,
        4,
    ):
        pytest.skip("an older cosign may fetch its trust root, even when it is given one")
    (tmp_path / "root.json").write_text(json.dumps(sigstore.config["trustedRoot"]))

    def verifies(subject=SUBJECT):
        options = ["--bundle", signed, "--trusted-root", "root.json", "--certificate-identity", subject]
        options += [
            "--certificate-oidc-issuer",
            ISSUER,
            "--type",
            "https://in-toto.io/attestation/test-result/v0.1",
        ]
        command = [shutil.which("cosign"), "verify-blob-attestation", *options, "run/LOCKED"]
        done = subprocess.run(
            command, cwd=tmp_path, env={"HOME": str(tmp_path)}, capture_output=True, text=True
        )
        print(done.stderr)
        return done.returncode == 0

    assert verifies() and not verifies(SUBJECT + "0")
    reseal(tmp_path / "run", build_version="v9")
    assert not verifies()
