"""Fuzz the parsers with atheris: `python tools/fuzz.py [--seconds N] [TARGET...]`.

The seeds come from a batch that is recorded, signed and packed at the start. A target fails on any
exception that is not one of the tool's own errors, and on accepting changed input. The input that
made it fail is saved in the current folder; `--replay FILE TARGET` runs it again.
"""

import argparse
import base64
import hashlib
import io
import json
import re
import runpy
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack, redirect_stderr, suppress
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import get_args

import atheris
import zstandard

with redirect_stderr(io.StringIO()), atheris.instrument_imports(include=["evidence", "tomllib"]):
    from evidence.bundle import pack  # noqa: F401
    from evidence.bundle.check import inspect_bundle
    from evidence.bundle.files import FileEntry, Folder
    from evidence.bundle.open import inspected, opened
    from evidence.bundle.release import inspect_release
    from evidence.bundle.signing.keys import load_public_keys
    from evidence.bundle.signing.verifier import Verifier
    from evidence.model import layout
    from evidence.model.config_file import parse_config
    from evidence.model.errors import Refusal, UsageError
    from evidence.model.formats import METRICS_READERS, RESULT_READERS
    from evidence.model.lines import FileChange, Hunk
    from evidence.model.scenario import ResultSpec
    from evidence.model.tally import Doubt
    from evidence.readers.load_failures import find_load_failures
    from evidence.readers.metrics import read_metrics, read_source
    from evidence.readers.places import Places
    from evidence.readers.results import read_results
    from evidence.readers.streams import BadReportError
    from evidence.recorder.steps.whole import FailedStep
    from evidence.rules import changed_lines, new_findings
    from evidence.rules.capability import hard_failures, judge_results
    from evidence.rules.caveats import pin_warnings
    from evidence.rules.report_paths import SourceTree
    from evidence.rules.trust import trusted_signers
    from evidence.store.index import parse_index
    from evidence.verify.release import judge_release
    from evidence.verify.trust import Policy, read_signatures

    # The readers are loaded lazily otherwise, and so not instrumented.
    for reader in (*RESULT_READERS.values(), *METRICS_READERS.values()):
        import_module(f"evidence.readers.{reader.module}")

SAMPLES = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "readers" / "samples.py"))
RELEASE = Path(__file__).parent.parent / "tests" / "samples" / "v2" / "release"
OPEN_FILES = ExitStack()  # They must outlive the object that gave a target.
TAP = """TAP version 14
1..4
ok 1 - plain \\# escaped # time=1.5ms
# Subtest: group
    1..2
    ok 1 - inner # SKIP why
    not ok 2 # TODO later
      ---
      message: yaml
      ...
ok 2 - group
ok 3 - braced {
    ok 1
    1..1
}
ok 4
"""
CONFIG = """
schema_version = 1
project = { default_profile = "strict", version = ["echo", "1"] }
paths = { artifacts = "artifacts", baselines = "baselines", matrix = "docs/M.md" }
profiles.operator = { operator_capabilities = ["scan"], env = { A = "b" } }
modes.story = { secrets = ["KEY"] }
redaction = { patterns = ['ACME-[0-9]{32}'], allow = [{ pattern = 'x0{36}', reason = "placeholder" }] }

[scenarios.test]
command = "tee {out}/product < test.tap"
result = { format = "tap" }
inputs = [":/", ":!docs"]
attachments = ["*.tap"]
products = ["{out}/product"]
settings = { db = { port = 1, since = 2026-01-01 } }

[scenarios.world]
seed = { default = 1, pattern = 'Seed: (\\d+)' }
[[scenarios.world.steps]]
name = "server"
command = "serve {port}"
ready = 'Done'
console = [{ send = "state", expect = '(?P<state>\\S+)' }]
result = { format = "summary", pattern = '(?P<passed>\\d+)/(?P<total>\\d+)' }

[scenarios.longer]
extends = "test"
timeout = 9.5
metrics = { format = "json", path = "{out}/m.json" }

[scenarios.same.compare]
cases = "*.in"
runners = { mine = ["a", "{case}"], theirs = ["b", "{case}"] }
oracle = "theirs"

[capabilities.tests]
scenario = "test"
requires = { os = "." }
min_passed = 1
runs = 2

[capabilities.fast]
scenario = "test+longer"
checks = [{ metric = "ours", over = "peer", max = 0.5 }]
legacy = { result = "8/10", date = "2026-06-18", source = "old.tsv" }
"""


def record_seeds(folder):
    (folder / "evidence.toml").write_text(CONFIG)
    (folder / "test.tap").write_text(TAP)
    (folder / f"{'long-name-' * 10}.tap").write_text("attached")
    git = "git -c user.name=fuzz -c user.email=fuzz@example.invalid -c commit.gpgSign=false"
    for line in ("init -q", "add -A", "commit -qm seeds"):
        subprocess.run([*git.split(), *line.split()], cwd=folder, check=True)
    for line in (
        "batch --capability tests",
        "pin tests",
        "keygen key",
        "sign tests --key key",
        "pack tests --output pack",
    ):
        command = [sys.executable, "-m", "evidence", *line.split(), "--json"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


class Resealed:
    """A bundle in memory with one file replaced, and sealed again so that the parsers are reached."""

    label, is_staged = "bundle", False

    def __init__(self, original, contents, name, data):
        self.child, self.signatures = original.child, original.signatures
        files = self._files = contents | {name: data}
        if name != layout.CHECKSUMS:
            names = sorted(files.keys() - {layout.CHECKSUMS, layout.LOCK})
            files[layout.CHECKSUMS] = b"".join(b"%b  %b\n" % (_hex(files[n]), n.encode()) for n in names)
        old, new = _hex(contents[layout.CHECKSUMS]), _hex(files[layout.CHECKSUMS])
        files[layout.LOCK] = files[layout.LOCK].replace(old, new)

    def entries(self):
        return {name: FileEntry("file", len(data)) for name, data in self._files.items()}

    def open(self, name):
        return io.BytesIO(self._files[name])


def _hex(data):
    return hashlib.sha256(data).hexdigest().encode()


def _with_header_checksums(archive):
    """Without this, nearly every changed header would be refused for its checksum alone."""
    archive = bytearray(archive)
    for at in range(0, len(archive) - 511, 512):
        if archive[at + 257 : at + 262] == b"ustar":
            archive[at + 148 : at + 156] = b" " * 8
            archive[at + 148 : at + 155] = b"%06o\0" % sum(archive[at : at + 512])
    return bytes(archive)


class Targets:
    """Each public method gives a target's seeds, and the function that tries one input."""

    def __init__(self, folder):
        self._folder = folder
        self._batch = inspect_bundle(Folder(next(folder.glob("baselines/tests/*/runs.tsv")).parent))
        self._run = self._batch.children[0]
        self._capabilities = parse_config(CONFIG.encode()).config.capabilities.values()

    def _file_of(self, bundle, name, check=lambda seed, data: True):
        contents = {each: (bundle.files.path / each).read_bytes() for each in bundle.digests}

        def attempt(data):
            inspection = inspect_bundle(Resealed(bundle.files, contents, name, data))
            assert inspection.findings or check(contents[name], data)
            # The gate judges a record even where there are findings.
            for capability in self._capabilities if (record := inspection.record) else ():
                (
                    hard_failures(capability, record, "strict"),
                    judge_results(capability, record, {}, date.min),
                    pin_warnings(capability, record),
                )

        return [contents[name]], attempt

    def manifest(self):
        return self._file_of(self._run, layout.MANIFEST)

    def batch_manifest(self):
        return self._file_of(self._batch, layout.MANIFEST)

    def results(self):
        return self._file_of(self._run, layout.RESULTS)

    def effective_config(self):
        return self._file_of(self._run, layout.EFFECTIVE_CONFIG, bytes.__eq__)

    def checksums(self):
        return self._file_of(
            self._run, layout.CHECKSUMS, lambda seed, data: set(seed.split(b"\n")) <= set(data.split(b"\n"))
        )

    def index(self):
        def attempt(data):
            with suppress(Refusal):
                index = parse_index(data)
                assert index.pins.keys() | index.broken.keys() == index.lines.keys()
                assert all(pin.capability_id == name for name, pin in index.pins.items())
                assert parse_index(index.encode()) == index

        seed = (self._folder / "baselines" / layout.INDEX).read_bytes()
        return [seed, b"\xef\xbb\xbf" + seed.replace(b"\n", b"\r\n")], attempt

    def tap(self):
        def attempt(data):
            tally = read_results(ResultSpec(format="tap"), [("log", io.BufferedReader(io.BytesIO(data)))])
            assert len(tally.cases) in (0, tally.passed + tally.failed + tally.skipped)

        prove = b"t/a.t .. \n1..1\nok 1 - a\nok\nFiles=1, Tests=1,\nResult: PASS\n"
        return [TAP.encode(), b"1..2\nnot ok 1 - a\n# why\nBail out! now\n", b"1..0 # SKIP\n", prove], attempt

    def reports(self):
        """The first byte chooses the format."""
        formats = [name for name in RESULT_READERS if name != "summary"]

        def attempt(data):
            spec = ResultSpec(format=formats[sum(data[:1]) % len(formats)])
            tally = read_results(spec, [("log", io.BytesIO(data[1:]))])
            assert len(tally.cases) in (0, tally.passed + tally.failed + tally.skipped)
            assert min(tally.passed, tally.failed, tally.skipped) >= 0
            find_load_failures(io.BytesIO(data[1:]), tally, spec.format)
            files = {
                "tests/test_a.py": "",
                "go.mod": "module a",
                "a_test.go": "func TestA(",
                "src/lib.rs": "",
            }
            Places(files, files.__getitem__, "").fill_in(tally, spec.format)
            assert all(not case.failed_at or case.status == "failed" for case in tally.cases)
            "".join(text for failure in tally.load_failures for text in failure).encode()
            "".join(
                [f"{tally.problem}{tally.failure}", *(case.name + case.message for case in tally.cases)]
            ).encode()

        seeds = [bytes([number]) + SAMPLES["REPORTS"][name].encode() for number, name in enumerate(formats)]
        return seeds, attempt

    def failed_step(self):
        """The lines are a step's command, and also its scripts, its runner's settings and its log."""

        def attempt(data):
            text = data.decode(errors="replace")
            files = dict.fromkeys(["Makefile", "package.json", "test.sh", ".mocharc.json"], text)
            for reader in ("junit", "tap"):
                command = text.partition("\n")[0]
                step = FailedStep(command, {}, 1, reader, lambda: io.BytesIO(data), files, files.get, "")
                assert step.doubt() in (None, *get_args(Doubt))

        seeds = [
            b"make test\ntest:\n\tsh -c 'mocha && tsc'\n",
            b"sh test.sh\npytest || s=$?\n== 1 failed in 1s\n",
        ]
        return seeds, attempt

    def metrics(self):
        """The first byte chooses the format."""
        formats = list(SAMPLES["METRICS"])

        def attempt(data):
            found, problem = read_metrics(
                formats[sum(data[:1]) % len(formats)], [("file", io.BytesIO(data[1:]))]
            )
            assert bool(found) != bool(problem)
            assert all(0 <= metric.value <= 100 for metric in found if metric.unit == "%")

        seeds = [bytes([number]) + SAMPLES["METRICS"][name].encode() for number, name in enumerate(formats)]
        return seeds, attempt

    def changed_lines(self):
        """A report, as far as the metrics of a change. The first byte chooses the format."""
        samples = SAMPLES["WITH_LINES"]
        files = ["a.c", "src/a.py", "lib/a.py", "go/a.go", "src/main/java/p/A.java"]
        tree = SourceTree(files, "src/", {"m": ["go/"]})
        changes = [FileChange(path, path, [Hunk(2, [b"old"], 2, [b"new", b"}", b"more"])]) for path in files]

        def attempt(data):
            name = list(samples)[sum(data[:1]) % len(samples)]
            with suppress(BadReportError):
                found = list(read_source(name, ("file", io.BytesIO(data[1:]))))
                if name == "sarif":
                    results = new_findings.placed_results(found, tree)
                    assert not new_findings.new_findings(results, results, [])
                    assert len(new_findings.new_findings([], results, changes)) == len(results)
                    new_findings.new_findings(results, results, changes)
                else:
                    measured = changed_lines.measured_files(found, tree)
                    coverage = changed_lines.changed_coverage(measured, changes, bool)
                    missed = sum(each.last - each.first + 1 for each in coverage.uncovered)
                    assert coverage.covered + missed == coverage.measured <= 3 * len(files)

        return [bytes([number]) + text.encode() for number, text in enumerate(samples.values())], attempt

    def _try_pack(self, data):
        (path := self._folder / "attempt").write_bytes(data)
        with inspected(path) as bundle:
            assert bundle.findings or bundle.digests in [
                member.digests for member in self._batch.with_children()
            ]

    def pack_zstd(self):
        seed = (self._folder / "pack").read_bytes()
        return [seed, zstandard.compress(zstandard.decompress(seed, 2**24))], self._try_pack

    def pack_tar(self):
        seeds = [zstandard.decompress((self._folder / "pack").read_bytes(), 2**24)]
        with tarfile.open(mode="w", fileobj=(pax := io.BytesIO()), format=tarfile.PAX_FORMAT) as archive:
            archive.add(self._run.files.path, self._run.files.path.name)
        seeds += [pax.getvalue(), pax.getvalue()[:3072] + bytes(1024)]
        return seeds, lambda data: self._try_pack(zstandard.compress(_with_header_checksums(data), 1))

    def _file_of_release(self, name):
        """With no signature, so that changed facts reach the gate."""
        files = OPEN_FILES.enter_context(opened(RELEASE / "release.tar.zst")).files
        contents = {each: files.open(each).read() for each in files.entries()}

        def attempt(data):
            document = contents["release.json"].replace(_hex(contents[name]), _hex(data))
            changed = Resealed(files, contents | {"release.json": document}, name, data)
            changed.companions, changed.signatures = files.companions, bytes
            if not (check := inspect_release(changed)).findings:
                assert check.release.gate.ok and judge_release(check, Policy(required=True), {}).findings

        return [contents[name]], attempt

    def release_facts(self):
        return self._file_of_release("release.json")

    def release_policy(self):
        return self._file_of_release(layout.CONFIG_FILE)

    def release_tar(self):
        policy = Policy(Verifier(load_public_keys((RELEASE / "release.pub").read_bytes(), "key")), True)
        seal = OPEN_FILES.enter_context(opened(RELEASE / "release.tar.zst")).release.lock_sha256

        def attempt(data):
            (path := self._folder / "attempt").write_bytes(
                zstandard.compress(_with_header_checksums(data), 1)
            )
            with opened(path) as check:
                if not check.findings and hasattr(check, "release"):
                    assert judge_release(check, policy, {}).findings or check.release.lock_sha256 == seal

        return [zstandard.decompress((RELEASE / "release.tar.zst").read_bytes(), 2**24)], attempt

    def envelope(self):
        keys = load_public_keys((self._folder / "key.pub").read_bytes(), "key.pub")
        seed, files = self._batch.files.signatures(), Folder(self._batch.files.path)
        payload = base64.b64decode(json.loads(seed)["payload"])

        def holds_payload(line):
            with suppress(ValueError, LookupError, TypeError):
                return base64.urlsafe_b64decode(json.loads(line)["payload"] + "==") == payload

        def attempt(data):
            files.signatures = lambda: data
            refused = not trusted_signers(read_signatures(files, self._batch.record, Verifier(keys)))
            assert refused or any(holds_payload(line.strip()) for line in data.splitlines())

        return [seed], attempt

    def config(self):
        def attempt(data):
            with suppress(UsageError):
                parsed = parse_config(data)
                for name, scenario in parsed.config.scenarios.items():
                    parsed.scenario_sha256(name, "strict", "deterministic"), scenario.all_steps()
                assert "" not in parsed.config.paths.own_outputs("")

        tables = CONFIG.split("\n\n")
        return [text.encode() for text in (CONFIG, *tables, *(tables[1] + "\n" + t for t in tables))], attempt


TARGETS = [name for name in vars(Targets) if not name.startswith("_")]


def work(folder, target, *options):
    """libFuzzer ends the process, so each target gets its own."""
    seeds, attempt = getattr(Targets(Path(folder)), target)()
    (corpus := Path(folder, "corpus", target)).mkdir(parents=True)
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], *options, str(corpus)], attempt)
    atheris.Fuzz()


def fuzz(folder, target, seconds):
    options = [f"-max_total_time={seconds}", "-timeout=30", "-print_final_stats=1"]
    command = [sys.executable, __file__, "--work", folder, target, *options, f"-artifact_prefix={target}-"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if done.returncode:
        print(done.stdout[-4000:])
    executions = re.findall(r"number_of_executed_units: (\d+)", done.stdout) or ["0"]
    print(f"{target:18}{int(executions[-1]):>12,} executions  {'FAILED' if done.returncode else 'ok'}")
    sys.stdout.flush()
    return done.returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"default: {' '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=30, help="for each target (default: 30)")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="try this one input")
    args = parser.parse_args()
    if args.seconds < 1 or not set(args.targets) <= set(TARGETS):
        parser.error(f"--seconds must be positive, and the targets are: {' '.join(TARGETS)}")
    with tempfile.TemporaryDirectory(prefix="evidence-fuzz-") as folder:
        record_seeds(Path(folder))
        if not args.replay:
            return max([abs(fuzz(folder, target, args.seconds)) for target in args.targets or TARGETS])
        for target in args.targets or TARGETS:
            getattr(Targets(Path(folder)), target)()[1](args.replay.read_bytes())
    return 0


if __name__ == "__main__":
    sys.exit(work(*sys.argv[2:]) if sys.argv[1:2] == ["--work"] else main())
