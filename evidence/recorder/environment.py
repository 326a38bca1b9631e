"""What a step inherits from the recorder's environment."""

from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

ALLOWLIST = (
    *("PATH", "HOME", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_*"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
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


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) if "*" in pattern else name == pattern for pattern in patterns)


def inherited(
    environ: Mapping[str, str], pass_env: Sequence[str], withheld: Collection[str]
) -> dict[str, str]:
    """`withheld` are the secrets of every mode, which no `pass_env` pattern lets through."""
    wanted = (*ALLOWLIST, *pass_env)
    return {
        name: value
        for name, value in environ.items()
        if _matches(name, wanted) and name not in withheld and not _matches(name, _NEVER_INHERITED)
    }


def ci_job_url(environ: Mapping[str, str]) -> str:
    if environ.get("GITHUB_RUN_ID") and environ.get("GITHUB_REPOSITORY"):
        server = environ.get("GITHUB_SERVER_URL", "https://github.com")
        attempt = f"/attempts/{number}" if (number := environ.get("GITHUB_RUN_ATTEMPT")) else ""
        return f"{server}/{environ['GITHUB_REPOSITORY']}/actions/runs/{environ['GITHUB_RUN_ID']}{attempt}"
    names = ("CI_JOB_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL")
    return next((environ[name] for name in names if environ.get(name)), "")
