"""Other people's tools on our envelopes and workflows. cosign is given a key, and asks no server."""

import re
import shutil
import subprocess

import pytest

from tests.ci.player import EXAMPLES, OUR_ACTION, WORKFLOWS
from tests.commands.batch_support import SCRIPT, seeded_project
from tests.release.conftest import released  # noqa: F401
from tests.release.releasing import members
from tests.support import ROOT, reseal

pytestmark = pytest.mark.interop

PREDICATE_TYPE = "https://in-toto.io/attestation/test-result/v0.1"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture
def cosign():
    printed = subprocess.run(["cosign", "version"], capture_output=True, text=True).stdout
    if tuple(map(int, re.search(r"v(\d+)\.(\d+)\.(\d+)", printed).groups())) < (3, 0, 4):
        pytest.skip("an older cosign may fetch its trust root, even when it is given a key")
    return shutil.which("cosign")


@needs("cosign")
@pytest.mark.parametrize(("command", "key_type"), [("run", "ed25519"), ("batch", "ed25519"), ("run", "p256")])
def test_cosign_verifies_our_envelope_offline(cosign, repo, tmp_path, command, key_type):
    repo.commit(seeded_project("", 'products = ["app.bin"]') | {"test.sh": "echo app > app.bin\n" + SCRIPT})
    bundle = repo.ask(command, "--scenario", "test").path
    for name in ("ours", "theirs"):
        assert repo.ask("keygen", tmp_path / name, "--type", key_type).status == 0
    envelope = repo.ask("sign", bundle, "--key", tmp_path / "ours").json["signature"]

    def verifies(file, key="ours.pub"):
        options = ["--key", key, "--insecure-ignore-tlog", "--type", PREDICATE_TYPE, "--signature", envelope]
        done = subprocess.run(
            [cosign, "verify-blob-attestation", *options, file],
            cwd=tmp_path,
            env={"HOME": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert (done.returncode == 0) == ("Verified OK" in done.stderr), done.stderr
        return done.returncode == 0

    [product] = repo.path.glob("artifacts/products/*/app.bin")
    assert verifies(bundle / "LOCKED") and verifies(product)
    assert not verifies(repo.path / "test.sh") and not verifies(product, "theirs.pub")
    reseal(bundle, build_version="v9")
    assert not verifies(bundle / "LOCKED")


@needs("cosign")
def test_cosign_verifies_a_release_for_its_product(cosign, released, tmp_path):  # noqa: F811
    (tmp_path / "envelope").write_bytes(members(released.signed)["release.intoto.jsonl"])
    (tmp_path / "rebuilt.whl").write_text("other")

    def verifies(file):
        options = ["--key", released.public, "--insecure-ignore-tlog", "--signature", "envelope"]
        options += ["--type", "https://slsa.dev/verification_summary/v1"]
        command = [cosign, "verify-blob-attestation", *options, file]
        done = subprocess.run(command, cwd=tmp_path, env={"HOME": str(tmp_path)}, capture_output=True)
        return b"Verified OK" in done.stderr and done.returncode == 0

    assert verifies(released.wheel) and not verifies("rebuilt.whl")


@needs("actionlint")
@pytest.mark.parametrize("uses", [OUR_ACTION, "./"], ids=["as shipped", "against action.yml"])
def test_actionlint_accepts_the_workflows(repo, uses):
    """It reads a local action's metadata, and checks the inputs that it is given."""
    texts = {name: (EXAMPLES / f"{name}.yml").read_text() for name in WORKFLOWS}
    repo.write(
        {f".github/workflows/{name}.yml": text.replace(OUR_ACTION, uses) for name, text in texts.items()}
    )
    shutil.copy(ROOT / "action.yml", repo.path)
    done = subprocess.run(["actionlint", "-verbose"], cwd=repo.path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
    assert f"Found 0 errors in {len(WORKFLOWS)} files" in done.stderr
