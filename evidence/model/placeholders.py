"""The `{name}` placeholders of evidence.toml."""

from collections.abc import Callable, Mapping

from evidence.model.startup import lazy_regex

# `${out}` is the shell's own variable, so it passes through.
PLACEHOLDER = lazy_regex(
    r"(?<!\$)\{(seed|port|out|workdir|scenario|profile|case|case_stem|output|captured\.\w+|port\.[\w.-]+)\}"
)


def fill(template: str, values: Mapping[str, str], quote: Callable[[str], str] = str) -> str:
    """Replace the placeholders that have a value. A value is never searched for more of them."""
    return PLACEHOLDER.sub(
        lambda found: quote(values[found[1]]) if found[1] in values else found[0], template
    )


def names_in(*templates: str) -> set[str]:
    """Return the names of the placeholders that these texts use."""
    return {name for template in templates for name in PLACEHOLDER.findall(template)}
