"""What every CI service tells of the change under test, and the client for their REST APIs."""

import json
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from dataclasses import field
from typing import Any
from urllib.parse import urlencode

from evidence.model.errors import UsageError
from evidence.model.startup import dataclass
from evidence.rules.labels import Labelling

_PAGE, _MOST_PAGES = 100, 100
_SECONDS = 30


@dataclass(frozen=True)
class Labels:
    """A change's newest commit and its author, with those of its labels that could accept something."""

    head: str = ""
    author: str = ""
    added: Mapping[str, Labelling] = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    """A pull request, a merge request, or the entry of one in a queue. `labels` may ask the service."""

    base: str
    labels: Callable[[], Labels]


def no_base(cause: str) -> UsageError:
    """Build the error for a job whose base `--ci` cannot tell. Going on without one would compare nothing."""
    hint = "Use a trigger of the pull-request recipe, or pass --base REF in place of --ci."
    return UsageError.of("bad_usage", f"--ci cannot tell the base: {cause}", hint=hint)


@dataclass(frozen=True)
class Api:
    """Reads JSON below one address. Its methods raise OSError or ValueError if that fails."""

    url: str
    token: str = field(repr=False)
    token_variable: str

    def get(self, path: str, **query: object) -> Any:
        token = self.token.strip()
        if not (token.isascii() and token.isprintable() and token):
            raise ValueError(f"{self.token_variable} holds no token")
        request = urllib.request.Request(f"{self.url}{path}?{urlencode(query)}".removesuffix("?"))
        request.add_unredirected_header("Authorization", f"Bearer {token}")
        with urllib.request.urlopen(request, timeout=_SECONDS) as answer:
            return json.load(answer)

    def rows(self, path: str, key: str = "", **query: object) -> Iterator[Any]:
        """Yield the rows of a list, page by page. They stand under `key`, if one is given."""
        for page in range(1, _MOST_PAGES + 1):
            answer = self.get(path, **query, per_page=_PAGE, page=page)
            yield from (rows := answer[key] if key else answer)
            if len(rows) < _PAGE:
                return
        raise ValueError(f"{path} has over {_MOST_PAGES * _PAGE} rows")
