"""A seeded project whose runs a test can steer from outside the repository."""

import shutil

from tests.support import Repo

# A run sources $CUES/<seed> where there is one. It may set `one` or `two` to "not ok", or do anything else.
SCRIPT = """
    echo "seed=$EVIDENCE_SEED"
    one=ok two=ok
    if [ -f "$CUES/$EVIDENCE_SEED" ]; then . "$CUES/$EVIDENCE_SEED"; fi
    echo 1..2; echo "$one 1 - one"; echo "$two 2 - two$remark"
    """
FAIL = 'two="not ok"'
ERROR = "exit 7"


def seeded_project(capability="seeds = [1, 2, 3]", scenario="", rest=""):
    config = f"""
[scenarios.test]
command = ["sh", "test.sh"]
result = {{ format = "tap" }}
seed = {{ default = 1, pattern = 'seed=(-?\\d+)' }}
pass_env = ["CUES"]
{scenario}

[capabilities.tests]
scenario = "test"
{capability}

{rest}
"""
    return {"evidence.toml": config, "test.sh": SCRIPT}


def cue(folder, scripts):
    """The environment in which each of these seeds runs its script."""
    (cues := folder / "cues").mkdir(exist_ok=True)
    for seed, script in scripts.items():
        (cues / str(seed)).write_text(script + "\n")
    return {"CUES": str(cues)}


def copy_of(repo, target):
    """With its local runs: cheaper than recording them again."""
    return Repo(shutil.copytree(repo.path, target, symlinks=True))


def files_in(folder):
    """All that is below a folder, but for git's own, to show that nothing was written."""
    paths = (path for path in folder.rglob("*") if ".git" not in path.parts)
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


def runs_of(repo):
    return sorted((repo.path / "artifacts/evidence").glob("2*[0-9a-f]"))


def said(done):
    return " ".join(f"{found['path']} {found['message']}" for found in done.json["findings"])
