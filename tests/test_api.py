import inspect
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import evidence

# Programs are written against these. A later release may add to them, and never takes away.
SIGNATURES = {
    "record": "scenario project seed profile operator_capabilities mode with_secrets timeout startup_timeout "
    "fixture_log require_verified keep_workdir output",
    "validate": "paths project require_verified require_pass require_fresh no_repo trust",
    "pin": "capability path project allow_failure",
    "gate": "capabilities project allow_stale trust products",
}


def test_the_public_names_and_arguments_stay():
    assert len(evidence.__all__) <= 17
    assert all(getattr(evidence, name).__name__ == name for name in evidence.__all__)
    for name, arguments in SIGNATURES.items():
        assert (
            list(inspect.signature(getattr(evidence, name)).parameters)[: len(arguments.split())]
            == arguments.split()
        )
    assert not hasattr(evidence, "batch")


def test_the_main_job_prints_nothing(project, capfd):
    chunks = []
    run = evidence.record("test", project=project.path, output=chunks.append)
    assert (run.result, run.evidence_state, run.passed) == ("PASS", "VERIFIED", 3)
    assert b"".join(chunks).startswith(b"1..3\n")
    assert evidence.validate(run.run_id, project=project.path, require_verified=True)
    assert not evidence.gate(project=project.path), "a closed gate must be false"
    assert evidence.pin("tests", run.path, project=project.path).capability == "tests"
    assert evidence.gate("tests", project=project.path)
    assert capfd.readouterr() == ("", "")


def test_refusals_and_wrong_calls_are_raised(project):
    project.write({"untracked": "x"})
    with pytest.raises(evidence.Refusal) as refusal:
        evidence.pin("tests", evidence.record("test", project=project.path).path, project=project.path)
    assert {found.code for found in refusal.value.findings} == {"unverified"}
    with pytest.raises(evidence.UsageError, match="unknown_name"):
        evidence.record("other", project=project.path)


def test_a_failing_disk_is_one_of_our_errors(project):
    project.commit({"artifacts": "a file, where a folder is needed"})
    with pytest.raises(evidence.EvidenceError) as error:
        evidence.record("test", project=project.path)
    assert error.value.findings[0].code == "io_failed"


def test_the_host_keeps_its_children_and_its_signal_handlers(project):
    handler = signal.getsignal(signal.SIGINT)
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as child,
        ThreadPoolExecutor() as pool,
    ):
        in_a_thread = pool.submit(evidence.record, "test", project=project.path)
        assert evidence.record("test", project=project.path).ok
        assert in_a_thread.result().ok
        assert child.poll() is None
    assert signal.getsignal(signal.SIGINT) is handler
