"""The list of commands in `evidence --help`, by use. docs/commands.md has the same groups."""

from typing import Any

from typer.core import TyperGroup

GROUPS = {
    "Every day": ("check", "init", "demo", "doctor", "show", "log", "history", "diff", "list", "report"),
    "Releasing": ("release", "keygen", "sign", "validate", "gate", "pin", "unpin", "matrix"),
    "Sharing and clearing up": ("push", "pull", "pack", "unpack", "prune"),
    "Single runs, batches and comparisons": ("run", "reproduce", "batch", "merge", "shrink"),
}


class GroupedCommands(TyperGroup):
    """Lists the commands under the headings of GROUPS."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        limit = formatter.width - width - 4
        for heading, names in GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(limit)) for name in names]
                )
