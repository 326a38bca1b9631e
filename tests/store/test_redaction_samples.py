"""A stored bundle is searched for secrets under the very rules that sealed it."""

import shutil

import pytest

from tests.support import ROOT, cli, overwrite, reseal

SAMPLE = ROOT / "tests/samples/v2/redaction-rules-2"


def test_the_sample_of_rules_2_keeps_its_verdicts(tmp_path):
    done = cli("validate", SAMPLE, "--json", cwd=tmp_path)
    assert (done.status, done.json["bundles"][0]["summary"]["reasons"]) == (0, ["secret_redacted"])


@pytest.mark.parametrize(("version", "codes"), [("1", set()), ("2", {"secret_in_bundle"})])
def test_only_rules_2_find_a_password_with_a_slash(tmp_path, version, codes):
    bundle = shutil.copytree(SAMPLE, tmp_path / "bundle")
    overwrite(bundle / "run.log", (SAMPLE / "run.log").read_text().replace("(REDACTED)", "Vt7q/Lm2xR"))
    reseal(bundle, redaction_rules=version)
    assert cli("validate", bundle, "--json", cwd=tmp_path).codes == codes
