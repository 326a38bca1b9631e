"""The package's optional extras, and the command that installs a missing one."""

import json
import shlex
import sys
from importlib.util import find_spec

from evidence.model.errors import UsageError


def require_extra(extra: str, module: str, feature: str) -> None:
    """Raise UsageError (`missing_extra`) unless `module`, which the extra installs, is there."""
    if find_spec(module) is None:
        message = f"{feature} needs the extra evidence[{extra}]"
        raise UsageError.of("missing_extra", message, hint=f"Install it: {install_command(extra)}")


def install_command(extra: str) -> str:
    """Return the command that adds an extra to this installation, from where it was installed.

    The bare name `evidence` would be looked up in a package index, where it is not this project.
    """
    from importlib.metadata import distributions
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    installed = next(iter(distributions(name="evidence")), None)
    origin = json.loads((installed and installed.read_text("direct_url.json")) or "{}")
    if installed and (installed.read_text("INSTALLER") or "").strip() == "uv":
        command = ["uv", "pip", "install", "--python", sys.executable]  # Such an environment has no pip.
    else:
        command = [sys.executable, "-m", "pip", "install"]
    url = origin.get("url", "PATH_OR_GIT_URL")
    if origin.get("dir_info", {}).get("editable"):
        return shlex.join([*command, "-e", f"{url2pathname(urlsplit(url).path)}[{extra}]"])
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if folder := origin.get("subdirectory"):
        url += f"#subdirectory={folder}"
    return shlex.join([*command, f"evidence[{extra}] @ {url}"])
