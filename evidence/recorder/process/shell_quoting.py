"""Fills the placeholders of a shell string, so that each value stays text wherever it stands.

A value with any special character goes by variable. The shell then never parses it, even where this
scanner misjudges the quoting around its placeholder.
"""

import re
from collections.abc import Mapping

from evidence.model.placeholders import PLACEHOLDER, fill
from evidence.model.startup import lazy_regex

_PLAIN_WORD = lazy_regex(r"[\w@%+:./-]+", re.ASCII)
_HERE_DOCUMENT = r"""(?P<operator><<-?[ \t]*)(?P<quote>['"\\]?)(?P<word>[A-Za-z_][\w-]*)(?P=quote)?"""
_TOKEN = lazy_regex(rf"{PLACEHOLDER.pattern}|<<<|{_HERE_DOCUMENT}|\$[(']|\$\w+|.", re.DOTALL)

# Where the scanner can be: in code, or in one of the contexts that these open.
_DOCUMENT = "<<"
_CLOSERS = {"'": "'", "$'": "'", '"': '"', "`": "`", "(": ")", "$(": ")", "#": "\n"}
_VERBATIM, _EXPANDING = ("'", "$'", "#"), ('"', _DOCUMENT)
_REFERENCES = {"'": "'\"${%s}\"'", "$'": "'\"${%s}\"$'", '"': "${%s}", _DOCUMENT: "${%s}"}


def fill_shell(template: str, values: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Fill in the placeholders. Returns the script, and the variables that it must be started with."""
    variables: dict[str, str] = {}
    return _Scanner(template, values, variables, "").script(), variables


class _Scanner:
    def __init__(
        self, template: str, values: Mapping[str, str], variables: dict[str, str], inside: str
    ) -> None:
        self._template, self._values, self._variables = template, values, variables
        self._opened = [inside]
        self._pieces: list[str] = []
        self._documents: list[tuple[int, re.Match[str]]] = []
        self._escaped = False
        self._at = 0

    def script(self) -> str:
        while token := _TOKEN.match(self._template, self._at):
            self._at = token.end()
            if token[1] in self._values:
                self._pieces.append(self._value(self._values[token[1]]))
                self._escaped = False
            elif self._escaped:
                self._pieces.append(token[0][0])
                self._at, self._escaped = token.start() + 1, False
            else:
                self._follow(token)
        return "".join(self._pieces)

    def _value(self, value: str) -> str:
        inside = self._opened[-1]
        # A backslash before the placeholder is given something else to escape.
        lead = ("\\" if inside in (*_EXPANDING, "$'") else "\n") if self._escaped else ""
        # `$NAME{seed}` would name another variable, and `{seed}>file` a file descriptor.
        follows_name = bool(self._pieces and re.fullmatch(r"\$\w+", self._pieces[-1]))
        redirects = self._template.startswith(("<", ">"), self._at) and inside not in _REFERENCES
        if _PLAIN_WORD.fullmatch(value) and not follows_name and not redirects:
            return lead + value
        self._variables[name := f"EVIDENCE_ARG_{len(self._variables) + 1}"] = value
        return lead + _REFERENCES.get(inside, '"${%s}"') % name

    def _follow(self, token: re.Match[str]) -> None:
        text, inside = token[0], self._opened[-1]
        in_code = inside not in (*_VERBATIM, *_EXPANDING)
        if not in_code and (token["word"] or text == "$'"):
            text, self._at = text[0], token.start() + 1
        starts_word = not self._pieces or self._pieces[-1] in " \t\n;&|("
        self._pieces.append(text)
        if text == _CLOSERS.get(inside):
            self._opened.pop()
        elif text == "\\":
            self._escaped = inside not in ("'", "#")
        elif in_code and token["word"]:
            self._documents.append((len(self._pieces) - 1, token))
        elif (in_code and text in _CLOSERS and (text != "#" or starts_word)) or (
            inside in _EXPANDING and text in ("$(", "`")
        ):
            self._opened.append(text)
        while text == "\n" and (in_code or inside == "#") and self._documents:
            self._take_document(*self._documents.pop(0))

    def _take_document(self, place: int, opening: re.Match[str]) -> None:
        word = opening["word"]
        if not (end := re.compile(rf"^\t*{word}$\n?", re.MULTILINE).search(self._template, self._at)):
            return  # It was a shift, as in $((1 << bits)).
        body, self._at = self._template[self._at : end.start()], end.end()
        if opening["quote"]:
            # Nothing is expanded here, so values go in as they are, under a delimiter that none holds.
            body = fill(body, self._values)
            while word in body:
                word += "_"
            self._pieces[place] = f"{opening['operator']}'{word}'"
        else:
            body = _Scanner(body, self._values, self._variables, _DOCUMENT).script()
        self._pieces += [body + word, "\n"]
