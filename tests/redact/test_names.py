import json

import pytest

from evidence.redact.values.collect import known_secrets
from evidence.redact.values.names import holds_secret, mask_config
from tests.redact.fakes import knowing, login, noise, pem

SECRET_NAMES = """API_KEY dbPassword GITHUB_TOKEN PGPASSWORD MYSQL_PWD DB_PASS apikey client-secret
SECRET_KEY_BASE AWS_SECRET_ACCESS_KEY EVIDENCE_SIGNING_KEY npm_config__authToken DOCKER_AUTH_CONFIG
Authorization GH_PAT
SLACK_WEBHOOK_URL GPG_PRIVATE_KEY ACTIONS_ID_TOKEN_REQUEST_TOKEN API_KEY_2 token
CHROMATIC_PROJECT_TOKEN CI_JOB_TOKEN K8S_TOKEN BUILD_TOKEN
API_TOKENS SERVICE_API_KEYS ADMIN_PASSWORDS TOKEN_STAGING NPMTOKEN OPENAIAPIKEY SERVICE_JWT
SLACK_WEBHOOK_URL_PROD DB_PASSWORD_USER_PROD WIREGUARD_PSK"""
OTHER_NAMES = """TOKENIZERS_PARALLELISM SSH_AUTH_SOCK PWD OLDPWD max_tokens PASSWORD_FILE token_url
GPG_KEY key
PUBLIC_KEY cache_key pass_env min_pass_rate GIT_AUTHOR_NAME GIT_ASKPASS XAUTHORITY token_type KEYBOARD PATH
password_min_length secretName use_auth eos_token ACTIONS_ID_TOKEN_REQUEST_URL BUILDKITE_STEP_KEY
GIT_CONFIG_KEY_0 SONAR_PROJECT_KEY"""
UNCLEAR_NAMES = """S3_KEY DB_PASS_PROD GH_PAT_RELEASE NO_REPLY_PASSWORD VAULT_SECRET_ID PAGERDUTY_ROUTING_KEY
GITHUB_TOKENS STRIPE_KEYS JWT_STAGING DBPASS OPENAIKEY TOKENPROD TOKEN_FOR_SERVER"""
PUBLIC_NAMES = "OLDPWD GIT_ASKPASS TOKENIZER_REVISION GPG_KEYS AUTHORIZED_KEYS RESTORE_KEYS PUBKEY JWT_KID"


@pytest.mark.parametrize("name", [*SECRET_NAMES.split(), *OTHER_NAMES.split()])
def test_secret_names(name):
    assert holds_secret(name, "some.words") == (name in SECRET_NAMES.split())


@pytest.mark.parametrize("name", UNCLEAR_NAMES.split())
def test_under_an_unclear_name_the_value_decides(name):
    assert holds_secret(name, noise(28, "0123456789abcdef"))
    assert not holds_secret(name, "orders.created.v1")


@pytest.mark.parametrize("name", PUBLIC_NAMES.split())
def test_random_text_under_a_public_name_is_no_secret(name):
    assert not holds_secret(name, noise(28))


def test_a_password_with_a_slash_is_known_and_masked():
    password = f"{noise(8)}/{noise(9)}"
    environ = {"DATABASE_URL": login("app", password), "REGISTRY": "http://localhost:4873/@scope/name"}
    assert [secret.value for secret in known_secrets(environ, [], [])] == [password]
    assert mask_config(environ) == environ | {"DATABASE_URL": login("app", "***")}


def test_a_variable_s_password_that_starts_like_a_port_is_known():
    password = f"12/{noise(20)}"
    environ = {
        "DATABASE_URL": login("app", password),
        "IMAGE": f"docker://registry:5000/{noise(12)}@sha256:0a1b",
        "PACKAGE": "http://registry:4873/packages/component@2",
    }
    assert [secret.value for secret in known_secrets(environ, [], [])] == [password]


FIELDS = [
    "Server=db;User Id=sa;Password=@;Encrypt=true",
    "StepLifecycle={x};UID=sa;PWD={@}",
    "host=db password='@' port=5432",
    "-Xmx1g -Dhttps.proxyPassword=@",
    "--verbose --api-key=@",
]


@pytest.mark.parametrize("case", range(len(FIELDS)))
def test_a_secret_field_of_any_value_is_known_and_masked(case):
    environ = {"OPTIONS": FIELDS[case].replace("@", noise(16))}
    assert [secret.value for secret in known_secrets(environ, [], [])] == [noise(16)]
    assert mask_config(environ) == {"OPTIONS": "***"}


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
        "DEPLOY_KEY": "keys/id_ed25519",
        "S3_KEY": "builds/" + noise(40, "0123456789abcdef"),
        "DRONE_COMMIT_MESSAGE": "client: default to auth=HTTPBasicAuth",
        "POSTGRES_INITDB_ARGS": "--auth=scram-sha-256",
        "PGOPTIONS": "-c password_encryption=scram-sha-256",
        "DB_PASSWORD": "test_password",
        "RESTORE_KEY": "linux-x64-node-20",
        "JAVA_OPTS": "-Dssl.key=/etc/ssl/private/server -Dtoken.ttl=100000000000000",
        "TLS_KEY": "certs/localhost.key",
        "OAUTH_TOKEN": "https://auth.example.com/oauth2/token",
        "DEPLOY_SECRET": "${{ secrets.DEPLOY }}",
        "REMOTE": "ssh://deployment-account@example.com/x",
        "CI_COMMIT_MESSAGE": "Parse " + login("a", "longer-example-word"),
    }
    assert known_secrets(environ, [], []) == []


@pytest.mark.parametrize("kind", ["header", "key", "phrase"])
def test_a_field_is_known_past_its_first_space(kind):
    before, secret, after = {
        "header": ("a=1,Authorization=", f"Bearer {noise(32)}", ",b=2"),
        "key": ("MODE=test\nPRIVATE_KEY=", pem().strip(), "\nB=2"),
        "phrase": ("Server=db;Password=", "correct horse battery9", ";"),
    }[kind]
    environ = {"OPTIONS": before + secret + after}
    assert [known.value for known in known_secrets(environ, [], [])] == [secret]
    assert mask_config(environ) == {"OPTIONS": "***"}
