"""Parses the arguments that a child Python is about to be started with."""

from __future__ import annotations

_TOOLS = {"pip", "ensurepip", "venv", "virtualenv", "build", "compileall", "py_compile", "site"}


class Arguments:
    """`python OPTIONS (-c TARGET | -m TARGET | TARGET) REST`, where `kind` is "c", "m" or "file"."""

    def __init__(self, words: list[str]) -> None:
        self.options: list[str] = []
        self.kind = self.target = ""
        self.rest = list(words)
        while self.rest and not self.kind:
            word = self.rest.pop(0)
            if word == "-" or not word.startswith("-"):
                self.kind, self.target = "file", word
            elif word.startswith("--"):
                self.options.append(word)
            else:
                self._take_letters(word)

    @property
    def isolating_option(self) -> str | None:
        """The option that makes Python ignore PYTHONPATH, and so the hook."""
        return next((option for option in ("-I", "-E") if option in self.options), None)

    @property
    def may_import_the_project(self) -> bool:
        # Without site, nothing that is installed can be imported.
        if {"-S", "-V", "-h", "--version", "--help"}.intersection(self.options):
            return False
        return self.kind != "m" or self.target not in _TOOLS

    def _take_letters(self, word: str) -> None:
        for end, letter in enumerate(word[1:], 2):
            if letter not in "cmWX":
                self.options.append("-" + letter)
                continue
            value = word[end:] or (self.rest.pop(0) if self.rest else "")
            if letter in "cm":
                self.kind, self.target = letter, value
            else:
                self.options += ["-" + letter, value]
            return
