"""What is particular to signing through an agent."""

import subprocess

import pytest


def test_a_public_key_without_an_agent_names_both_cures(ask):
    assert ask("keygen", "key").status == 0
    done = ask("sign", "run", "--key", "key.pub")
    assert (done.status, done.codes) == (2, {"bad_key"})
    assert "ssh-add" in done.json["findings"][0]["hint"]


def test_a_key_that_the_agent_lacks_and_an_agent_that_is_gone(ask, agent, agent_key):
    held = agent_key("held")
    assert ask("keygen", "other").status == 0
    assert ask("sign", "run", "--key", "other.pub").codes == {"bad_key"}
    agent.terminate()
    agent.wait()
    assert ask("sign", "run", "--key", held).codes == {"bad_key"}


def test_a_refusal_of_the_agent_writes_nothing(ask, agent_key, tmp_path):
    key = agent_key("key", "ed25519", "-c")  # The agent has no way to ask for the confirmation.
    done = ask("sign", "run", "--key", key)
    assert (done.status, done.codes) == (3, {"signing_failed"})
    assert not (tmp_path / "run.intoto.jsonl").exists()


@pytest.mark.parametrize("key_type", ["ed25519", "ecdsa"])
def test_the_key_id_is_ssh_keygens_and_signing_again_adds_nothing(ask, agent_key, tmp_path, key_type):
    key = agent_key("key", key_type)
    printed = subprocess.run(["ssh-keygen", "-lf", key], check=True, capture_output=True, text=True).stdout
    for _ in range(2):
        assert ask("sign", "run", "--key", key).json["key_id"] in printed.split()
    assert len((tmp_path / "run.intoto.jsonl").read_text().splitlines()) == 1
