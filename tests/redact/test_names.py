import json

import pytest

from evidence.redact.known import known_secrets
from evidence.redact.names import is_secret_name, mask_config
from tests.redact.fakes import knowing, login, noise, pem

SECRET_NAMES = """API_KEY dbPassword GITHUB_TOKEN PGPASSWORD MYSQL_PWD DB_PASS apikey client-secret
SECRET_KEY_BASE AWS_SECRET_ACCESS_KEY EVIDENCE_SIGNING_KEY npm_config__authToken DOCKER_AUTH_CONFIG
Authorization GH_PAT
SLACK_WEBHOOK_URL GPG_PRIVATE_KEY ACTIONS_ID_TOKEN_REQUEST_TOKEN API_KEY_2 token"""
OTHER_NAMES = """TOKENIZERS_PARALLELISM SSH_AUTH_SOCK PWD OLDPWD max_tokens PASSWORD_FILE token_url
GPG_KEY key
PUBLIC_KEY cache_key pass_env min_pass_rate GIT_AUTHOR_NAME GIT_ASKPASS XAUTHORITY token_type KEYBOARD PATH
password_min_length secretName use_auth eos_token ACTIONS_ID_TOKEN_REQUEST_URL BUILDKITE_STEP_KEY"""


@pytest.mark.parametrize("name", [*SECRET_NAMES.split(), *OTHER_NAMES.split()])
def test_secret_names(name):
    assert is_secret_name(name) == (name in SECRET_NAMES.split())


def test_a_configuration_keeps_its_shape_and_loses_its_secrets():
    token = "ghp_" + noise(36)
    config = {
        "db": {"password": 1234, "url": login("app", "hunter2x"), "port": 5432},
        "credentials": [{"a": token, "b": None, "c": True}],
        "remotes": [f"https://{token}@host/x", login(token, "x-oauth-basic"), "ssh://git@host/x?a=1&token=b"],
    }
    masked = mask_config(config)
    assert masked == {
        "db": {"password": "***", "url": login("app", "***"), "port": 5432},
        "credentials": [{"a": "***", "b": None, "c": True}],
        "remotes": ["https://***@host/x", login("***", "x-oauth-basic"), "ssh://git@host/x?a=1&token=***"],
    }
    assert knowing().scan([json.dumps(masked).encode()]) == []


def test_known_secrets_are_the_modes_and_the_ambient_ones():
    environ = {
        "LLM": "x",
        "API_TOKEN": noise(12),
        "EVIDENCE_SIGNING_KEY": pem(),
        "HTTPS_PROXY": login("me", noise(14)),
        "AWS_SECRET_ACCESS_KEY": "/" + noise(39),
        "COMMITTED_TOKEN": noise(20),
    }
    secrets = known_secrets(environ, ["LLM", "UNSET"], [noise(20)])
    expected = environ | {"HTTPS_PROXY": noise(14)}
    del expected["COMMITTED_TOKEN"]
    assert {secret.name: secret.value for secret in secrets} == expected
    assert [secret.name for secret in secrets if secret.of_mode] == ["LLM"]
    assert noise(12) not in repr(secrets)


def test_an_ordinary_ci_environment_has_no_secrets():
    environ = {
        "GPG_KEY": noise(40, "0123456789ABCDEF"),
        "POSTGRES_PASSWORD": "postgres",
        "DATABASE_URL": login("app", "test_password", "postgres"),
        "NODE_AUTH_TOKEN": "XXXXX-XXXXX-XXXXX-XXXXX",
        "GOOGLE_APPLICATION_CREDENTIALS": "/home/runner/work/_temp/gha-creds-3fA9.json",
        "TLS_KEY": "certs/localhost.key",
        "OAUTH_TOKEN": "https://auth.example.com/oauth2/token",
        "DEPLOY_SECRET": "${{ secrets.DEPLOY }}",
        "REMOTE": "ssh://deployment-account@example.com/x",
        "CI_COMMIT_MESSAGE": "Parse " + login("a", "longer-example-word"),
    }
    assert known_secrets(environ, [], []) == []
