"""Python's own command line."""

from __future__ import annotations

_TOOLS = {"pip", "ensurepip", "venv", "virtualenv", "build", "compileall", "py_compile", "site"}
_INERT_MODULES = {"sys", "os", "platform", "sysconfig", "site", "json", "time", "signal", "struct", "ssl"}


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
        if self.kind == "c":
            return not _is_inert(self.target)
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


def _is_inert(code: str) -> bool:
    """Whether `code` plainly imports nothing but a few standard modules."""
    if any(
        word in code for word in ("exec(", "eval(", "__import__", "os.exec", "system(", "popen(", "spawn")
    ):
        return False
    for statement in code.replace(";", "\n").replace(":", "\n").splitlines():
        words = statement.replace(",", " ").split()
        if "import" in words:
            names = words[1:2] if words[0] == "from" else words[words.index("import") + 1 :]
            if any(name.split(".")[0] not in _INERT_MODULES for name in names):
                return False
    return True
