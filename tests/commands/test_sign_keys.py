"""Making and reading keys. No form of a private key is ever echoed."""

import base64
import resource
import shutil
import subprocess
from codecs import BOM_UTF8

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from tests.commands.batch_support import cue, files_in, said, seeded_project
from tests.support import Repo, cli

PASSPHRASE = "EVIDENCE_SIGNING_KEY_PASSPHRASE"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("keys") / "repo")
    repo.commit(seeded_project(""))
    return repo.run().path


@pytest.fixture
def ask(recorded, tmp_path):
    """A command in a folder that holds the bundle `run` and no project."""
    shutil.copytree(recorded, tmp_path / "run")
    return lambda *arguments, **env: cli(*arguments, "--json", cwd=tmp_path, env=env)


def private(key, form=forms.PrivateFormat.PKCS8, lock=None):
    return key.private_bytes(forms.Encoding.PEM, form, lock or forms.NoEncryption())


def pem(key):
    return key.public_key().public_bytes(forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo)


def ssh(key):
    return key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH) + b" ci key\n"


def from_windows(data):
    return BOM_UTF8 + data.replace(b"\n", b"\r\n")


KEY, OTHER = (ed25519.Ed25519PrivateKey.from_private_bytes(bytes([byte]) * 32) for byte in b"ab")
ECDSA = ec.derive_private_key(7, ec.SECP384R1())
BODY = private(KEY).decode().splitlines()[1]


def test_keygen_writes_a_pair_and_never_overwrites(ask, tmp_path):
    assert ask("keygen", "keys/release").status == 0
    secret, public = tmp_path / "keys/release", tmp_path / "keys/release.pub"
    assert secret.stat().st_mode & 0o777 == 0o600
    key = forms.load_pem_private_key(secret.read_bytes(), None)
    assert (secret.read_bytes(), public.read_bytes()) == (private(key), pem(key))
    for _ in ("both are there", "only the public one is"):
        before = files_in(tmp_path)
        done = ask("keygen", "keys/release")
        assert (done.status, done.codes, files_in(tmp_path)) == (2, {"already_exists"}, before)
        secret.unlink(missing_ok=True)


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
@pytest.mark.parametrize("passphrase", ["", "open sésame"], ids=["plain", "encrypted"])
def test_keys_of_ssh_keygen(ask, tmp_path, passphrase):
    made = ["ssh-keygen", "-t", "ed25519", "-a", "1", "-C", "ci", "-N", passphrase, "-f", tmp_path / "id"]
    printed = subprocess.run(made, check=True, capture_output=True, text=True).stdout
    for wrong in {"", "wrong"} - {passphrase} if passphrase else ():
        assert ask("sign", "run", "--key", "id", **{PASSPHRASE: wrong}).codes == {"bad_key"}
    assert ask("sign", "run", "--key", "id", **{PASSPHRASE: passphrase}).json["key_id"] in printed.split()
    assert ask("validate", "run", "--trust", "id.pub").status == 0


@pytest.mark.parametrize("form", [forms.PrivateFormat.PKCS8, forms.PrivateFormat.OpenSSH], ids=["pem", "ssh"])
def test_a_private_key_from_a_file_or_the_environment(ask, tmp_path, form):
    (tmp_path / "key").write_bytes(from_windows(private(KEY, form)))
    signed = [
        ask("sign", "run", "--key", "key"),
        ask("sign", "run", EVIDENCE_SIGNING_KEY=private(KEY, form).decode().strip()),
        ask("sign", "run", EVIDENCE_SIGNING_KEY=str(tmp_path / "key")),
    ]
    assert [done.status for done in signed] == [0, 0, 0]
    assert len((tmp_path / "run.intoto.jsonl").read_text().splitlines()) == 1


def test_an_encrypted_pem_key(ask, tmp_path):
    (tmp_path / "key").write_bytes(private(KEY, lock=forms.BestAvailableEncryption(b"open sesame")))
    assert ask("sign", "run", "--key", "key").codes == {"bad_key"}
    assert ask("sign", "run", "--key", "key", **{PASSPHRASE: "open sesame"}).status == 0


@pytest.mark.parametrize(
    ("content", "codes"),
    [
        pytest.param(pem(OTHER) + pem(KEY), set(), id="second PEM"),
        pytest.param(ssh(OTHER) + b"\n# new\n" + ssh(KEY), set(), id="second line"),
        pytest.param(from_windows(ssh(OTHER)) + from_windows(pem(KEY)), set(), id="joined Windows files"),
        pytest.param(from_windows(ssh(KEY)), set(), id="Windows line"),
        pytest.param(ssh(OTHER) + b"# " + ssh(KEY), {"signature_untrusted"}, id="line commented out"),
        pytest.param(
            ssh(OTHER) + b"#" + pem(KEY).replace(b"\n", b"\n#"),
            {"signature_untrusted"},
            id="PEM commented out",
        ),
        pytest.param(b"@revoked * " + ssh(KEY), {"bad_key"}, id="revoked"),
        pytest.param(b'expiry-time="20200101" ' + ssh(KEY), {"bad_key"}, id="restricted"),
        pytest.param(pem(KEY) + pem(OTHER)[:-30], {"bad_key"}, id="cut off"),
        pytest.param(ssh(KEY) + ssh(ECDSA), {"bad_key"}, id="with P-384"),
        pytest.param(pem(ECDSA), {"bad_key"}, id="P-384"),
        pytest.param(b"sk-" + ssh(KEY), {"bad_key"}, id="FIDO"),
        pytest.param(private(KEY), {"bad_key"}, id="private"),
        pytest.param(b"", {"bad_key"}, id="empty"),
        pytest.param(b"ssh-" * 200_000, {"bad_key"}, id="repeated prefix"),
        pytest.param(ssh(KEY) + b"\n" * 2**20, {"bad_key"}, id="huge"),
    ],
)
def test_a_file_of_trusted_keys(ask, tmp_path, content, codes):
    assert ask("sign", "run", EVIDENCE_SIGNING_KEY=private(KEY).decode()).status == 0
    (tmp_path / "trusted").write_bytes(content)
    done = ask("validate", "run", "--trust", "trusted")
    assert (done.codes, done.status) == (codes, 2 if "bad_key" in codes else len(codes))


def test_a_wrong_or_unreadable_key_is_named_and_nothing_is_written(ask, tmp_path):
    wrong = {"public": pem(KEY), "ecdsa": private(ECDSA), "cut": private(KEY)[:60], "blank": b""}
    for name, data in wrong.items():
        (tmp_path / name).write_bytes(data)
    before = files_in(tmp_path)
    for name in (*wrong, "absent", "run"):
        done = ask("sign", "run", "--key", name)
        assert (done.status, done.codes, said(done).split()[0]) == (2, {"bad_key"}, name)
    assert ask("sign", "run").codes == {"bad_key"}
    assert ask("validate", "run", "--trust", "").status == 2  # An unset variable must not switch trust off.
    assert files_in(tmp_path) == before


def test_a_mangled_or_misplaced_key_is_never_echoed(ask):
    text = private(KEY).decode()
    wrapped = base64.b64encode(text.encode()).decode()
    for value in (text.replace("\n", "\\n"), text[:-12], BODY, wrapped):
        for done in (
            ask("sign", "run", EVIDENCE_SIGNING_KEY=value),
            ask("sign", "run", f"--key={value}"),
            ask("validate", "run", f"--trust={value}"),
        ):
            assert (done.status, done.codes) == (2, {"bad_key"})
            assert not any(part in done.stdout + done.stderr for part in (BODY[-20:], wrapped[40:80]))


@pytest.mark.parametrize("stand_in", [" ", "\\n", ""])
def test_a_key_that_lost_its_line_breaks_signs_or_is_told_so(ask, stand_in):
    for form in (forms.PrivateFormat.PKCS8, forms.PrivateFormat.OpenSSH):
        done = ask("sign", "run", EVIDENCE_SIGNING_KEY=private(KEY, form).decode().replace("\n", stand_in))
        assert done.status == 0 or (done.codes == {"bad_key"} and "line breaks" in said(done))


def test_a_key_in_utf_16_is_told_so(ask, tmp_path):
    for data in (private(KEY), pem(KEY), ssh(KEY)):
        (tmp_path / "key").write_bytes(data.decode().encode("utf-16"))
        for done in (ask("sign", "run", "--key", "key"), ask("validate", "run", "--trust", "key")):
            assert done.codes == {"bad_key"} and "UTF-16" in said(done)


@pytest.mark.parametrize("room", [0, 115], ids=["no room", "room for the public key"])
def test_a_keygen_that_cannot_write_leaves_nothing(repo, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    process = repo.spawn("keygen", "key", preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert "io_failed" in "".join(process.communicate())
    assert not list(repo.path.glob("key*"))
    assert repo.ask("keygen", "key").status == 0


def test_no_step_gets_the_signing_key(repo, tmp_path):
    files = seeded_project("")
    repo.commit(files | {"evidence.toml": files["evidence.toml"].replace('"CUES"', '"CUES", "EVIDENCE_*"')})
    secrets = {"EVIDENCE_SIGNING_KEY": private(KEY).decode(), PASSPHRASE: "open sesame"}
    assert repo.run(env=cue(tmp_path, {1: 'env > "$CUES/seen"'}) | secrets).status == 0
    assert "EVIDENCE_SIGNING" not in (tmp_path / "cues/seen").read_text()
