"""Files by which a checkout might get Python or git to run its code."""


def traps(marker):
    """Each leaves `marker` behind if it is ever run."""
    modules = ("venv", "pip", "shlex", "sitecustomize", "usercustomize", "typer", "git", "setup")
    code = f"open({str(marker)!r}, 'a').write(__file__)\n"
    shell = f'#!/bin/sh\necho "$0" >> "{marker}"\n'
    return {
        **{f"{name}.py": code for name in (*modules, "evidence/__init__", "evidence/__main__")},
        **dict.fromkeys(("git", "python3", ".venv/bin/python", ".venv/bin/evidence", "trap.sh"), shell),
        ".gitconfig": '[core]\nfsmonitor = ./trap.sh\n[filter "trap"]\nclean = ./trap.sh\n',
        ".gitattributes": "*.py filter=trap diff=trap\n",
    }
