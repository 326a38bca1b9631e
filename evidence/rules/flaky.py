"""Tests that passed only when their runner tried them again."""

from collections.abc import Iterable

from evidence.model.findings import Finding, finding, join_truncated


def retry_warnings(names: Iterable[str]) -> list[Finding]:
    """Return one `flaky_test` warning that names these tests, or none if there are none."""
    if not (listed := join_truncated(dict.fromkeys(name[:200] for name in names))):
        return []
    hint = "Find out why the first attempt failed; the step's log may show it."
    return [finding("flaky_test", f"passed only when tried again: {listed}", hint=hint)]
