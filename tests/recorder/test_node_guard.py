"""When the guard for `node --test` is preloaded. tests/ecosystems shows what it does in Node."""

import pytest

from evidence.recorder.steps.node_guard import guard_options


@pytest.mark.parametrize(("script", "is_guarded"), [("node --test test/", True), ("jest", False)])
def test_the_runner_is_found_behind_a_package_script(tmp_path, script, is_guarded):
    (tmp_path / "package.json").write_text(f'{{"scripts": {{"test": "{script}"}}}}')
    assert bool(guard_options({}, ["npm", "test"], tmp_path, tmp_path)) == is_guarded
    assert guard_options({}, ["pytest"], tmp_path, tmp_path) == {}


def test_the_script_is_not_written_through_a_link(tmp_path):
    (tmp_path / ".node-exit-guard.cjs").symlink_to(tmp_path / "outside")
    guard_options({}, "node --test", tmp_path, tmp_path)
    assert not (tmp_path / "outside").exists()
