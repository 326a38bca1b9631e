"""docs/format.md against the code."""

import re
from dataclasses import asdict
from typing import get_args

import pytest

from evidence.model import bundles, manifest, rows
from evidence.model.codes import REASONS, VALIDATOR
from evidence.model.limits import GIB, LIMITS, MIB
from evidence.model.scenario import ResultFormat
from tests.support import ROOT

PAGE = (ROOT / "docs/format.md").read_text()


def section(title):
    return re.search(rf"^#+ {re.escape(title)}\n(.*?)(?=^#|\Z)", PAGE, re.M | re.S)[1]


def first_cells(title):
    return [
        name
        for cell in re.findall(r"^\|(.*?)\|", section(title), re.M)
        for name in re.findall("`(.*?)`", cell)
    ]


@pytest.mark.parametrize(
    ("title", "names"),
    [
        ("`LOCKED`", manifest.Lock.model_fields),
        ("`manifest.tsv`", manifest.RunManifest.model_fields | manifest.BatchManifest.model_fields),
        ("`result.tsv`", [*rows.StepRow.model_fields, *get_args(rows.Ending)]),
        ("`tests.tsv`", rows.CaseRow._fields),
        ("`metrics.tsv`", rows.MetricRow.model_fields),
        ("`products.tsv`", rows.ProductRow.model_fields),
        ("`index.tsv`", rows.PinRow.model_fields),
        (
            "`effective-config.redacted.json`",
            bundles.EffectiveConfig.model_fields | bundles.EffectiveStep.model_fields,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_key_and_column_is_documented_and_no_other(title, names):
    assert sorted(first_cells(title)) == sorted(names)


def test_a_batchs_columns_are_documented():
    assert first_cells("`runs.tsv`")[: len(rows.SlotRow.model_fields)] == list(rows.SlotRow.model_fields)


def test_the_reasons_are_documented_in_their_order():
    assert [*first_cells("VERIFIED"), "batch_incomplete"] == list(REASONS)


def test_every_code_and_reader_is_named():
    assert [name for name in (*VALIDATOR, *get_args(ResultFormat)) if f"`{name}`" not in PAGE] == []


def test_the_manifest_keys_that_are_searched_for_secrets_are_documented():
    row = re.search(r"^\| `manifest.tsv` \|(.*)", section("The search for secrets"), re.M)[1]
    assert (
        set(re.findall("`(.*?)`", row)) == manifest.RunManifest.model_fields.keys() - manifest.FIXED_FORM_KEYS
    )


def test_the_table_of_limits_is_the_one_in_force():
    units = {"": 1, "MiB": MIB, "GiB": GIB}
    table = re.findall(r"^\| `(\w+)` \| ([\d,]+) ?(\w*) \|", section("Limits"), re.M)
    assert {name: int(number.replace(",", "")) * units[unit] for name, number, unit in table} == asdict(
        LIMITS
    )
