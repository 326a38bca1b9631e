"""Expands each `matrix` of evidence.toml into one scenario, and one capability, for each cell."""

import itertools
import math
import re
from typing import Any, NamedTuple

from evidence.model.errors import UsageError
from evidence.model.findings import did_you_mean
from evidence.model.layout import CONFIG_FILE, ID
from evidence.model.startup import lazy_regex

MAX_CELLS = 256

_PLACEHOLDER = lazy_regex(r"(?<!\$)\{matrix\.([\w-]+)\}")

Axes = dict[str, list[str]]
Cell = dict[str, str]


class Cells(NamedTuple):
    """The cells that each matrix's name stands for: their names, in order, each with its values."""

    scenarios: dict[str, dict[str, Cell]]
    capabilities: dict[str, dict[str, Cell]]


def expand_matrices(raw: dict[str, Any]) -> Cells:
    """Replace the tables in the parsed file. A cell's digest does not depend on the other cells.

    Raises UsageError for a wrong matrix. Other mistakes are left for the model to report.
    """
    matrices = {
        name: _axes(f"scenarios.{name}.matrix", table.pop("matrix"))
        for name, table in _tables(raw, "scenarios").items()
        if "matrix" in table
    }
    scenarios = _expand(raw, "scenarios", matrices)
    parts = {
        name: table["scenario"].split("+")
        for name, table in _tables(raw, "capabilities").items()
        if isinstance(table.get("scenario"), str)
    }
    axes = {name: _shared_axes(name, [matrices.get(part, {}) for part in parts[name]]) for name in parts}
    capabilities = _expand(raw, "capabilities", {name: axes[name] for name in axes if axes[name]})
    for name, cells in capabilities.items():
        for full, cell in cells.items():
            named = (_name(part, matrices.get(part, {}), cell) for part in parts[name])
            raw["capabilities"][full]["scenario"] = "+".join(named)
    return Cells(scenarios, capabilities)


def _mistake(message: str, hint: str) -> UsageError:
    return UsageError.of("bad_config", message, CONFIG_FILE, hint)


def _tables(raw: dict[str, Any], section: str) -> dict[str, dict[str, Any]]:
    tables = raw[section] if isinstance(raw.get(section), dict) else {}
    return {name: table for name, table in tables.items() if isinstance(table, dict)}


def _axes(where: str, matrix: object) -> Axes:
    example = 'Write it as matrix = { python = ["3.11", "3.12"] }.'
    if not isinstance(matrix, dict) or not matrix:
        raise _mistake(f"{where}: should be a table of lists", example)
    for axis, values in matrix.items():
        if not re.fullmatch(r"[\w-]+", axis) or not isinstance(values, list) or not values:
            raise _mistake(f"{where}.{axis}: should be a plain name with a list of values", example)
        for value in values:
            if type(value) not in (str, int):
                hint = "Put it in quotes. Without them, 3.10 is the number 3.1."
                raise _mistake(f"{where}.{axis}: a value should be text or a whole number", hint)
            if not re.fullmatch(ID, str(value)):
                hint = "Use letters, digits, `_`, `.` and `-`, and write the rest around the placeholder."
                raise _mistake(f"{where}.{axis}: `{value}` cannot be part of a cell's name", hint)
    return {axis: [str(value) for value in values] for axis, values in matrix.items()}


def _shared_axes(capability: str, matrices: list[Axes]) -> Axes:
    """Return the axes of `a+b`. One that both parts have takes the same value in both."""
    shared: Axes = {}
    for axis, values in (item for axes in matrices for item in axes.items()):
        if set(shared.setdefault(axis, values)) != set(values):
            message = f"capabilities.{capability}.scenario: its parts differ in the values of `{axis}`"
            raise _mistake(message, "Give both the same values, or name one axis otherwise.")
    return shared


def _name(matrix: str, axes: Axes, cell: Cell) -> str:
    return "-".join([matrix, *(cell[axis] for axis in axes)])


def _expand(raw: dict[str, Any], section: str, matrices: dict[str, Axes]) -> dict[str, dict[str, Cell]]:
    """Put each matrix's cells where its table stood in this section, and return them by name."""
    if not matrices:
        return {}
    cells: dict[str, dict[str, Cell]] = {name: {} for name in matrices}
    tables, taken = {}, set(raw[section])
    for name, table in raw[section].items():
        if name not in matrices:
            tables[name] = table
            continue
        where = f"{section}.{name}"
        for cell in _cells(where, matrices[name]):
            if (full := _name(name, matrices[name], cell)) in taken:
                raise _mistake(f"{where}: the name of its cell `{full}` is taken", "Give each name once.")
            taken.add(full)
            cells[name][full], tables[full] = cell, _filled(table, cell, where)
        taken.remove(name)
    raw[section] = tables
    return cells


def _cells(where: str, axes: Axes) -> list[Cell]:
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        message = f"{where}: a matrix has at most {MAX_CELLS} cells, not {count}"
        raise UsageError.of("limit_exceeded", message, CONFIG_FILE, "Use fewer values.")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _filled(value: Any, cell: Cell, where: str) -> Any:
    if isinstance(value, dict):
        # `requires` holds patterns, in which the dot of a version would match anything.
        literal = {axis: text.replace(".", r"\.") for axis, text in cell.items()}
        return {
            key: _filled(item, literal if key == "requires" else cell, where) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_filled(item, cell, where) for item in value]
    if not isinstance(value, str):
        return value
    for axis in _PLACEHOLDER.findall(value):
        if axis not in cell:
            raise _mistake(f"{where}: its matrix has no `{axis}`", did_you_mean(axis, cell))
    return _PLACEHOLDER.sub(lambda found: cell[found[1]], value)
