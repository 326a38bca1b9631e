import shutil
from types import SimpleNamespace

import pytest

from tests.release.releasing import POLICY, PROJECT, TRUST
from tests.support import Repo


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A project under [trust], its unsigned and signed release file, and the wheel. Do not edit them."""
    top = tmp_path_factory.mktemp("released")
    repo, key = Repo(top / "app"), top / "key"
    repo.cli("keygen", key)
    public = top / "key.pub"
    repo.commit(PROJECT | {"evidence.toml": POLICY + TRUST, "release.pub": public.read_bytes()})
    assert repo.ask("check", "--pin").status == 0
    unsigned, signed = top / "unsigned.tar.zst", top / "signed.tar.zst"
    made = repo.ask("release", "--output", unsigned, "--products-to", top / "dist")
    assert made.status == 0, made.stdout
    shutil.copy(unsigned, signed)
    checkout = repo.clone(top / "signer", "--depth=1")
    done = checkout.ask("sign", signed, "--key", key)
    assert done.status == 0, done.stdout
    wheel = top / "dist/app.whl"
    return SimpleNamespace(**locals())
