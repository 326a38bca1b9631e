"""Replaces what is private but no secret: folders by aliases, and reports' host and user names by nothing."""

import json
import os
import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from urllib.parse import quote

from evidence.model.limits import KIB
from evidence.redact.re2_patterns import compile_bytes, exactly

_CONTEXT = 8
_LARGE = 16 * KIB  # from here, one search for all folders pays
# Each of these ends like part of a path, and is none.
_OPENERS = rb"file:// lite:/// \\[nrt] \[[mK] [\[;]\dm [\[;]\d\dm [\[;]\d\d\dm [\s'\x22]-[ILF]".split()
_IDENTITY = (
    rb"(?i:user\.name|host\.?name"
    rb"|(?:env\.)?(?:user(?:name|domain)?|logname|sudo_user|host(?:name)?|computername))"
)
_VALUE = rb"""(?:"[^"<]{1,512}"|'[^'<]{1,512}')"""
_LONGEST_TAG = 8 * KIB
_IDENTITIES = (
    rb"(<test(?:suites?|case)(?:\s[^<]{0,4096}?)?\shostname=)" + _VALUE,
    rb"""(<property\s{1,64}name=["']%b["']\s{1,64}value=)%b""" % (_IDENTITY, _VALUE),
    rb"""(<property\s{1,64}value=)%b(?=\s{1,64}name=["']%b["'])""" % (_VALUE, _IDENTITY),
)


@lru_cache(maxsize=64)
def _at_boundaries(folder: bytes) -> re.Pattern[bytes]:
    """Compile a pattern for the folder as a whole path or its start, never as part of a longer name."""
    # The folder comes first, so that `re` can skip ahead to it, and looks behind itself afterwards.
    itself = b".{%d}" % len(folder)
    opened = b"".join(b"|(?<=%b%b)" % (opener, itself) for opener in _OPENERS)
    return re.compile(
        rb"%b(?![\w\x80-\xff-]|[.+@~]\w)(?<=.{%d})(?:(?<![\w./~\x80-\xff-]%b)%b)"
        % (re.escape(folder), _CONTEXT + len(folder), itself, opened),
        re.DOTALL,
    )


class Aliases:
    """Replaces folders by names such as `$REPO`, the longest folder first."""

    def __init__(self, aliases: Mapping[str, str]) -> None:
        names = {}
        for path, name in aliases.items():
            if folder := path.rstrip("/"):
                raw = os.fsencode(folder)
                in_xml = raw.replace(b"&", b"&amp;").replace(b"<", b"&lt;").replace(b">", b"&gt;")
                for spelling in (raw, in_xml, quote(raw).encode(), json.dumps(folder)[1:-1].encode()):
                    names[spelling] = name.encode()
        self.names = dict(sorted(names.items(), key=lambda item: -len(item[0])))

    @cached_property
    def _any_folder(self) -> re.Pattern[bytes]:
        return compile_bytes("|".join(map(exactly, self.names)))

    def replace(self, data: bytes, context: bytes = b" " * _CONTEXT) -> bytes:
        """Replace the folders in `data`. `context` is what came just before, and is not returned."""
        if len(data) > _LARGE and not (self.names and self._any_folder.search(data)):
            return data
        text = None
        for folder, name in self.names.items():
            if folder in (text or data):
                text = _at_boundaries(folder).sub(name, text or context + data)
        return data if text is None else text[_CONTEXT:]


class AliasStage:
    """Replaces folders in a stream, holding back a tail that may be the start of one."""

    def __init__(self, aliases: Aliases) -> None:
        self._aliases = aliases
        self._context = b" " * _CONTEXT
        self._held = b""

    def feed(self, chunk: bytes, *, last: bool) -> bytes:
        data = self._held + chunk
        cut = len(data) if last else self._cut(data)
        ready, self._held = data[:cut], data[cut:]
        # A held tail starts with a slash, which is a boundary just as the end of the text is.
        output = self._aliases.replace(ready, self._context)
        self._context = (self._context + ready[-_CONTEXT:])[-_CONTEXT:]
        return output

    def _cut(self, data: bytes) -> int:
        """Return how much is safe to pass on: all before a folder whose end has not been seen yet."""
        cut = len(data)
        for folder in self._aliases.names:
            place = max(0, len(data) - len(folder) - 1) - 1
            while (place := data.find(folder[:1], place + 1, cut)) >= 0:
                tail = data[place:]
                if folder.startswith(tail) or (tail.startswith(folder) and tail[-1] in b".+@~"):
                    cut = place
        straddlers = (
            data.find(folder, max(0, cut - len(folder) + 1), cut + len(folder) - 1)
            for folder in self._aliases.names
        )
        return min([cut, *(place for place in straddlers if place >= 0 and cut < len(data))])


class ReportStage:
    """Blanks the host and user names that JUnit writers add."""

    def __init__(self) -> None:
        self._held = b""

    def feed(self, chunk: bytes, *, last: bool) -> bytes:
        data = self._held + chunk
        tag = -1 if last else data.rfind(b"<", max(0, len(data) - _LONGEST_TAG))
        ready, self._held = (data, b"") if tag < 0 else (data[:tag], data[tag:])
        if b"hostname=" in ready or b"<property" in ready:
            for pattern in _IDENTITIES:
                ready = re.sub(pattern, rb'\1""', ready)
        return ready
