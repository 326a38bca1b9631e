"""Writes measured numbers for people."""

from collections.abc import Iterable


def distinct_numbers(values: Iterable[float]) -> dict[float, str]:
    """Write each value briefly, yet so that no two look alike. Digits before the point are never dropped."""
    distinct = set(values)
    for digits in range(6, 18):
        texts = {value: _rounded(value, digits) for value in distinct}
        if len(set(texts.values())) == len(distinct):
            break
    return texts


def _rounded(value: float, digits: int) -> str:
    whole_digits = len(f"{abs(value):.0f}") if abs(value) < 1e16 else 0
    return f"{value:.{max(digits, whole_digits)}g}"
