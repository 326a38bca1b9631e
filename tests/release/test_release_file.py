"""What an auditor and a signing job make of a release file."""

import base64
import json
import shutil
import subprocess
import sys

import pytest

import evidence
from tests.release.releasing import forge, members, seal, sha256, write
from tests.support import cli, read_pairs


def audit(file, folder, *options):
    """Validate away from any project, and with no git."""
    return cli("validate", file, *options, "--json", cwd=folder, env={"PATH": ""})


def test_a_file_and_a_key_accept_the_shipped_wheel_and_refuse_a_rebuilt_one(released, tmp_path):
    trust = ("--trust", released.public)
    done = audit(released.signed, tmp_path, *trust, "--product", released.wheel)
    assert (done.status, done.warnings - {"tests_not_counted"}) == (
        0,
        {"quarantined", "waived", "not_pinned"},
    )
    [checked] = done.json["bundles"]
    assert (checked["release"]["proven"], checked["release"]["waived"]) == (
        ["tests", "refunds", "wheel"],
        ["device"],
    )
    assert checked["signers"] == [released.done.json["signer"]]
    (rebuilt := tmp_path / "app.whl").write_bytes(released.wheel.read_bytes() + b"\n")
    assert audit(released.signed, tmp_path, *trust, "--product", rebuilt).codes == {"product_mismatch"}
    assert evidence.validate(
        released.signed, project=tmp_path, trust=released.public, products=released.wheel
    )
    assert not evidence.validate(released.signed, project=tmp_path, products=rebuilt)


def test_validating_loads_nothing_that_writes(released, tmp_path):
    script = (
        "import sys, evidence; _, file, key, wheel = sys.argv; "
        "assert evidence.validate(file, trust=key, products=wheel); "
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, released.signed, released.public, released.wheel]
    loaded = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True, check=True).stdout
    writers = (
        "evidence.commands.release",
        "evidence.commands.pin",
        "evidence.recorder",
        "evidence.bundle.write.pack",
        "evidence.bundle.signing.signers",
    )
    assert [name for name in loaded.split() if name.startswith(writers)] == []


def test_only_a_signer_whom_the_caller_trusts_is_believed(released, tmp_path):
    assert released.made.json["needs_signature"]
    assert audit(released.unsigned, tmp_path).codes == {"signature_missing"}
    assert audit(released.unsigned, tmp_path, "--trust", released.public).codes == {"signature_missing"}
    cli("keygen", "other", cwd=tmp_path)
    assert audit(released.signed, tmp_path, "--trust", "other.pub").codes == {"signature_untrusted"}
    keyless = audit(released.signed, tmp_path)
    assert (keyless.status, keyless.json["bundles"][0]["signers"]) == (0, [])
    assert "signer_not_checked" in keyless.warnings
    assert released.checkout.ask("validate", released.signed).json["bundles"][0]["signers"]


def test_the_demands_of_validate_reach_the_pins(released, tmp_path):
    assert audit(released.signed, tmp_path, "--require-verified").status == 0
    assert audit(released.signed, tmp_path, "--require-pass").codes == {"not_passing", "not_pinned"}
    assert released.checkout.ask("validate", released.signed, "--require-fresh").status == 0
    later = released.repo.clone(tmp_path / "later")
    later.commit({"app.py": "changed"})
    assert later.ask("validate", released.signed, "--require-fresh").codes == {"stale"}


def loosen_policy(files, document):
    files["release/evidence.toml"] = files["release/evidence.toml"].replace(
        b"min_passed = 2", b"min_passed = 1"
    )
    document["policy_sha256"] = sha256(files["release/evidence.toml"])


def swap_product(files, document):
    run_id = document["pins"]["wheel"]["run_id"]
    header, row = files[f"{run_id}/products.tsv"].splitlines()
    name, _, rest = row.split(b"\t", 2)
    files[f"{run_id}/products.tsv"] = b"%b\n%b\t%b\t%b\n" % (header, name, b"0" * 64, rest)
    document["bundles"][run_id]["lock_sha256"] = seal(files, run_id)


def other_tree(files, document):
    document["tree_sha"] = "0" * 40


def other_inputs(files, document):
    document["pins"]["wheel"]["source"]["head"]["inputs_sha256"] = "0" * 64


def hide_waiver(files, document):
    document["decision"]["waivers"] = []


def other_page(files, document):
    files["release/report.html"] += b"All is well."


def other_key(files, document):
    files["release/trust/1"] += b"\n"


def future_date(files, document):
    document["decided_at_utc"] = "2998-01-01T00:00:00Z"


def invent_signer(files, document):
    document["pins"]["wheel"] |= {"recorded_here": False, "signers": ["the lab"]}


EDITS = [
    loosen_policy,
    swap_product,
    other_tree,
    other_inputs,
    hide_waiver,
    other_page,
    other_key,
    future_date,
]


@pytest.mark.parametrize("edit", [*EDITS, invent_signer])
def test_an_edit_that_is_sealed_again_under_the_old_signature_is_a_finding(released, tmp_path, edit):
    file = forge(released.signed, tmp_path / "forged", edit)
    for options in (["--trust", released.public], []):
        assert audit(file, tmp_path, *options).codes & {"signature_invalid", "contradiction"}
    for command in (["show"], ["log"], ["report", "--output", "page.html"]):
        assert cli(*command, file, cwd=tmp_path).status == 1
    assert not (tmp_path / "page.html").exists()


def test_sealing_again_alone_changes_nothing(released, tmp_path):
    file = forge(released.signed, tmp_path / "same", lambda files, document: None)
    assert audit(file, tmp_path, "--trust", released.public).status == 0


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (loosen_policy, "contradiction"),
        (other_tree, "source_unknown"),
        (other_inputs, "contradiction"),
        (hide_waiver, "contradiction"),
        (other_key, "contradiction"),
        (future_date, "contradiction"),
        (invent_signer, "signature_missing"),
    ],
)
def test_sign_refuses_what_the_release_job_made_up(released, tmp_path, edit, code):
    file = forge(released.unsigned, tmp_path / "forged", edit)
    before = file.read_bytes()
    assert code in released.checkout.ask("sign", file, "--key", released.key).codes
    assert file.read_bytes() == before


def test_sign_signs_no_page_but_its_own_rendering(released, tmp_path):
    file = forge(released.unsigned, tmp_path / "forged", other_page)
    assert released.checkout.ask("sign", file, "--key", released.key).warnings == {"contradiction"}
    assert members(file) == members(released.signed)


def test_a_pin_cannot_borrow_a_signer_from_the_facts(released, tmp_path):
    file = forge(released.unsigned, tmp_path / "forged", invent_signer)
    assert any(
        each["message"] == "wheel: it is not signed" for each in audit(file, tmp_path).json["findings"]
    )


def test_sign_needs_the_released_commit(released, tmp_path):
    file = shutil.copy(released.unsigned, tmp_path / "file")
    assert cli("sign", file, "--key", released.key, "--json", cwd=tmp_path).codes == {"config_missing"}
    later = released.repo.clone(tmp_path / "later")
    later.commit()
    assert later.ask("sign", file, "--key", released.key).codes == {"stale"}


def test_signatures_add_up_and_do_not_repeat(released, tmp_path):
    file = shutil.copy(released.signed, tmp_path / "file")
    cli("keygen", "second", "--type", "p256", cwd=tmp_path)
    for key in (tmp_path / "second", tmp_path / "second", released.key):
        assert released.checkout.ask("sign", file, "--key", key).status == 0
    assert members(file)["release.intoto.jsonl"].count(b"\n") == 2
    for public in ("second.pub", released.public):
        assert audit(file, tmp_path, "--trust", public).status == 0


def test_every_member_is_bound(released, tmp_path):
    files = members(released.signed)
    pin = next(name for name in files if not name.startswith("release")).partition("/")[0]
    extras = ["release/more", f"{pin}/more", f"{pin}.intoto.jsonl", f"2000{pin[4:]}/LOCKED", "more"]
    changed = [files | {name: b"x\n"} for name in extras]
    changed += [files | {name: b"x" + files[name]} for name in files if name.startswith(("release", pin))]
    changed += [
        {key: files[key] for key in files if key != name} for name in files if name.startswith("release")
    ]
    for each in changed:
        assert not evidence.validate(write(tmp_path / "file", each), project=tmp_path, trust=released.public)


def test_the_statement_has_what_slsa_requires_of_a_verification_summary(released):
    files = members(released.signed)
    statement = json.loads(base64.b64decode(json.loads(files["release.intoto.jsonl"])["payload"]))
    assert statement["predicateType"] == "https://slsa.dev/verification_summary/v1"
    assert statement["subject"] == [
        {"name": "release/LOCKED", "digest": {"sha256": sha256(files["release/LOCKED"])}},
        {"name": "app.whl", "digest": {"sha256": sha256(released.wheel.read_bytes())}},
    ]
    assert statement["predicate"] == {
        "verifier": {"id": "urn:evidence:release"},
        "timeVerified": json.loads(files["release/release.json"])["decided_at_utc"],
        "resourceUri": f"gitoid:commit:sha1:{released.repo.git('rev-parse', 'HEAD')}",
        "policy": {
            "uri": "urn:evidence:release:evidence.toml",
            "digest": {"sha256": sha256((released.repo.path / "evidence.toml").read_bytes())},
        },
        "verificationResult": "PASSED",
        "verifiedLevels": ["EVIDENCE_GATE_OPEN_WITH_WAIVERS"],
        "slsaVersion": "1.0",
    }


def test_show_log_and_report_read_it_anywhere(released, tmp_path):
    def run(*arguments):
        return cli(*arguments, cwd=tmp_path, env={"PATH": ""})

    shown = run("show", released.signed, "--json").json
    assert shown["products"] == {"app.whl": sha256(released.wheel.read_bytes())}
    assert [(each["capability"], each["owner"]) for each in shown["waivers"]] == [("device", "hardware")]
    assert "WAIVED" in run("show", released.signed).stdout
    assert run("show", f"{released.signed}:tests", "--json").json["failed"] == 1
    assert run("log", f"{released.signed}:wheel").stdout == "built\n"
    assert run("log", released.signed, "--json").warnings == {"choice_needed"}
    assert run("log", f"{released.signed}:nothing", "--json").codes == {"unknown_name"}
    assert run("report", released.signed, "--output", "page.html").status == 0
    assert (tmp_path / "page.html").read_bytes() == members(released.signed)["release/report.html"]
    assert run("report", released.unsigned, "--output", "x", "--trust", released.public).status == 1
    assert run("report", released.signed, "--output", released.signed).status == 2


def test_the_page_of_a_file_that_validate_refuses_gives_no_yes(released, tmp_path):
    def page(file, *options):
        done = cli("report", file, "--output", "page.html", "--json", *options, cwd=tmp_path)
        return done.warnings, done.path.read_text("utf-8")

    warnings, unsigned = page(released.unsigned)
    assert warnings == {"signature_missing"}
    assert "this release file is not valid" in unsigned
    assert "Yes:" not in unsigned
    assert str(released.top) not in unsigned
    assert "which is trusted" not in page(released.signed)[1]
    assert "The release file is signed by" in page(released.signed, "--trust", released.public)[1]


def test_it_names_no_place_on_this_machine(released):
    own = b"".join(data for name, data in members(released.signed).items() if name.startswith("release"))
    assert str(released.top).encode() not in own


def test_it_does_not_pass_for_a_bundle_nor_a_bundle_for_it(released, tmp_path):
    for verb in (("pin", "tests"), ("diff", released.signed), ("unpack",)):
        done = released.checkout.ask(*verb, released.signed)
        assert (done.status, done.codes) == (2, {"bad_usage"})
    pin = next((released.repo.path / "baselines/wheel").iterdir())
    assert read_pairs(pin / "manifest.tsv")["scenario"] == "build"
    assert audit(pin, tmp_path, "--product", released.wheel).codes == {"bad_usage"}
