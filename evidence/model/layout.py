"""Names of files and folders, and which paths of a project are the tool's own outputs."""

import re
import secrets
from datetime import UTC, datetime
from functools import cached_property

from evidence.model.startup import dataclass

CONFIG_FILE = "evidence.toml"

MANIFEST = "manifest.tsv"
RESULTS = "result.tsv"
TESTS = "tests.tsv"
LOAD_FAILURES = "load-failures.tsv"
METRICS = "metrics.tsv"
PRODUCTS = "products.tsv"
DEPENDENCIES = "dependencies.tsv"
ENVIRONMENT = "environment.tsv"
OPENED = "opened.tsv"
RUNS = "runs.tsv"
EFFECTIVE_CONFIG = "effective-config.redacted.json"
CHECKSUMS = "checksums.sha256"
LOCK = "LOCKED"
SIGNATURE_SUFFIX = ".intoto.jsonl"
SIGNING_KEY_VARIABLE = "EVIDENCE_SIGNING_KEY"
STAGING_PREFIX = ".staging"

RUNS_FOLDER = "evidence"
BATCHES_FOLDER = "evidence-batches"
PRODUCTS_FOLDER = "products"
BASE_FOLDER = "base"
PULLED_FOLDER = "pulled"
CHECK_FOLDER = "check"
LAST_CHECK = "last.json"
INDEX = "index.tsv"

RELEASE_FOLDER = "release"
"""A release file's own sealed folder. The bundles stand beside it, under their run ids."""
RELEASE_DOCUMENT = "release.json"
RELEASE_REPORT = "report.html"

ID = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
RUN_ID = r"[0-9]{8}T[0-9]{9}Z-[0-9a-f]{16}"


def new_run_id() -> str:
    """Make a run id. It sorts by time, to the millisecond, and ends in 64 random bits."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}"[:-3] + f"Z-{secrets.token_hex(8)}"


def is_run_id(text: str) -> bool:
    return re.fullmatch(RUN_ID, text) is not None


def trust_file(position: int) -> str:
    """Name a release's copy of one of `Trust.files` by its number, as its path may leave the project."""
    return f"trust/{position + 1}"


def utc_now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


@dataclass(frozen=True)
class OwnOutputs:
    """What the tool itself writes. It neither dirties a tree nor counts as an input.

    Only names that the tool would choose match, so code in a shared folder is never left out.
    All paths here are relative to the repository's top, with `/` between their parts.
    """

    artifacts: str
    baselines: str
    matrix: str

    def __contains__(self, path: str) -> bool:
        return self._pattern.fullmatch(path) is not None

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        bundle = rf"{RUN_ID}(?:/.*|{re.escape(SIGNATURE_SUFFIX)})"
        staging = rf"{re.escape(STAGING_PREFIX)}-[0-9a-f]{{16}}/.*"
        folders = f"(?:{BASE_FOLDER}/)?(?:{RUNS_FOLDER}|{BATCHES_FOLDER}|{PRODUCTS_FOLDER})"
        return re.compile(
            rf"{re.escape(self.artifacts)}/{folders}/(?:\.gitignore|{bundle}|{staging})"
            rf"|{re.escape(self.artifacts)}/{CHECK_FOLDER}/(?:\.gitignore|{re.escape(LAST_CHECK)})"
            rf"|{re.escape(self.baselines)}/(?:index\.tsv|\.gitignore|\.gitattributes|{ID}/{bundle}|{staging})"
            rf"|{re.escape(self.matrix)}",
            re.DOTALL,
        )
