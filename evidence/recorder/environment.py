"""What a step inherits from the recorder's environment, and which job and machine that is."""

import os
import platform
import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from evidence.model.digests import json_sha256
from evidence.model.placeholders import fill
from evidence.model.scenario import Scenario
from evidence.model.startup import OWN_VARIABLES, lazy_regex
from evidence.recorder.plan import Plan
from evidence.redact.values.names import mask_config

CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
)
ALLOWLIST = (
    *("PATH", "HOME", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_*", *CERTIFICATE_VARIABLES),
    *("PYENV_ROOT", "PYENV_VERSION", "NVM_DIR", "VOLTA_HOME", "ASDF_DATA_DIR", "MISE_DATA_DIR"),
    *("CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE"),
    *("JAVA_HOME", "MAVEN_HOME", "GRADLE_USER_HOME", "DOTNET_ROOT", "DEVELOPER_DIR", "SDKROOT"),
)

# These would lead a step back to the checkout or to old build output, or are the recorder's own.
_NEVER_INHERITED = (
    "EVIDENCE_*",
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "PWD",
    "OLDPWD",
)
_IDENTITY_VARIABLES = {"USER", "LOGNAME", "USERNAME", "HOSTNAME", "HOST", "SUDO_USER"}

# Tools resolve these against the folder that they start in, which for a step is not the user's.
_PATH_LISTS = lazy_regex(r"(?:PIP|UV)_(?:(?:BUILD_)?CONSTRAINT|REQUIREMENT|OVERRIDE|FIND_LINKS)")
_PATHS = lazy_regex(
    r"(?:PIP|UV)_(?:CONFIG_FILE|CACHE_DIR|(?:CLIENT_)?CERT)|SSL_CERT_(?:FILE|DIR)|\w+_(?:CA_BUNDLE|CAINFO)"
    r"|NODE_EXTRA_CA_CERTS|(?:CARGO|RUSTUP|JAVA|GRADLE_USER)_HOME|(?i:npm_config_(?:userconfig|cache|cafile))"
)


@cache
def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns if "*" in pattern)


def can_pass(name: str, withheld: Collection[str]) -> bool:
    """Whether `pass_env` may let this variable through. `withheld` are the secrets of every mode."""
    return name not in withheld and name not in OWN_VARIABLES and not _matches(name, _NEVER_INHERITED)


def inherited(
    environ: Mapping[str, str], pass_env: Sequence[str], withheld: Collection[str]
) -> dict[str, str]:
    """The variables that steps take from `environ`. Tools' relative paths keep naming the same files."""
    wanted = (*ALLOWLIST, *pass_env)
    return {
        name: _with_absolute_paths(name, environ[name])
        for name in environ
        if _matches(name, wanted) and can_pass(name, withheld)
    }


def without(environ: Mapping[str, str], unset_env: Sequence[str]) -> dict[str, str]:
    """Return `environ` less the variables that `unset_env` names."""
    return {name: value for name, value in environ.items() if not _matches(name, tuple(unset_env))}


def withheld(given: Collection[str], unset_env: Sequence[str], secrets: Collection[str]) -> list[str]:
    """Name the user's variables that a step did not get, though `pass_env` could let them in."""
    unnamed = without(os.environ, unset_env)
    return [
        name for name, value in unnamed.items() if value and name not in given and can_pass(name, secrets)
    ]


def configured_environment(
    plan: Plan, scenario: Scenario, step_env: Mapping[str, str], values: Mapping[str, str]
) -> dict[str, str]:
    """A step's environment, before the recorder's own variables and the isolation."""
    configured = scenario.env | plan.profile.env | dict(step_env)
    usual = inherited(os.environ, scenario.pass_env, plan.all_secret_names) | {"CI": "true", "NO_COLOR": "1"}
    return (
        without(usual, scenario.unset_env)
        | {name: fill(value, values) for name, value in configured.items()}
        | {name: os.environ[name] for name in plan.secret_names}
    )


def withheld_from(plan: Plan) -> set[str]:
    """Name the user's variables that some step of a plan would not get now."""
    return {
        name
        for part in plan.parts.values()
        for step in part.all_steps()
        if step.role == "test"
        for name in withheld(
            configured_environment(plan, part, step.env, {}), part.unset_env, plan.all_secret_names
        )
    }


def masked_variables(plan: Plan, env: Mapping[str, str]) -> dict[str, str]:
    """Sort the variables, and mask those whose names announce a secret or a person."""
    hidden = _IDENTITY_VARIABLES | plan.all_secret_names
    return mask_config({name: "***" if name in hidden else env[name] for name in sorted(env)})


def _with_absolute_paths(name: str, value: str) -> str:
    def absolute(path: str) -> str:
        return os.path.abspath(path) if not os.path.isabs(path) and os.path.exists(path) else path

    if _PATH_LISTS.fullmatch(name):
        # Spaces part the items, so a path that would gain one stays relative.
        return re.sub(r"[^\s,]+", lambda item: item[0] if " " in (p := absolute(item[0])) else p, value)
    return absolute(value) if _PATHS.fullmatch(name) else value


def ci_job_url(environ: Mapping[str, str]) -> str:
    """The address of the CI job that this is, or nothing."""
    if environ.get("GITHUB_RUN_ID") and environ.get("GITHUB_REPOSITORY"):
        server = environ.get("GITHUB_SERVER_URL", "https://github.com")
        attempt = f"/attempts/{number}" if (number := environ.get("GITHUB_RUN_ATTEMPT")) else ""
        return f"{server}/{environ['GITHUB_REPOSITORY']}/actions/runs/{environ['GITHUB_RUN_ID']}{attempt}"
    names = ("CI_JOB_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL")
    return next((environ[name] for name in names if environ.get(name)), "")


# CI machines that start from one image share their host name, but never this.
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


@cache
def machine_id() -> str:
    """Return a digest of the host's name and, on Linux, of this boot. Timings compare only within one."""
    return json_sha256([platform.node(), _BOOT_ID.read_text() if _BOOT_ID.exists() else ""])[:16]
