import signal
import subprocess
import sys

import pytest

from edgewise import drafts


def test_a_killed_writer_s_workspace_is_swept_but_not_a_live_one_or_a_user_s(tmp_path):
    script = """if True:
        import os, pathlib, sys
        from edgewise.drafts import workspace_beside
        with workspace_beside(pathlib.Path(sys.argv[1])) as workspace:
            (workspace / "half").write_text("of a file")
            os.kill(os.getpid(), 9)
    """
    (tmp_path / ".edgewise-mine").mkdir()
    assert subprocess.call([sys.executable, "-c", script, tmp_path / "out"]) == -signal.SIGKILL
    assert list(tmp_path.rglob("half"))
    with drafts.workspace_beside(tmp_path / "a") as one, drafts.workspace_beside(tmp_path / "b"):
        assert one.is_dir()
    assert [path.name for path in tmp_path.iterdir()] == [".edgewise-mine"]


@pytest.mark.parametrize("removals", range(4))
def test_a_workspace_is_swept_after_a_kill_during_its_removal(tmp_path, removals):
    script = f"""if True:
        import itertools, os, pathlib, sys
        from edgewise.drafts import workspace_beside
        count = itertools.count()
        def kill(event, _):
            if event in ("os.remove", "os.rmdir") and next(count) == {removals}:
                os.kill(os.getpid(), 9)
        with workspace_beside(pathlib.Path(sys.argv[1])) as workspace:
            (workspace / "half").write_text("of a file")
            sys.addaudithook(kill)
    """
    assert subprocess.call([sys.executable, "-c", script, tmp_path / "out"]) == -signal.SIGKILL
    with drafts.workspace_beside(tmp_path / "out"):
        pass
    assert not list(tmp_path.glob("*/*"))


def test_another_host_s_workspace_stays_though_its_lock_cannot_be_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(drafts.fcntl, "flock", lambda *arguments: None)
    with drafts.workspace_beside(tmp_path / "a") as theirs:
        monkeypatch.setattr(drafts.platform, "node", lambda: "another")
        with drafts.workspace_beside(tmp_path / "b"):
            assert theirs.is_dir()


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_folder_replaces_another(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(drafts, "_exchange", lambda *paths: False)
    for name in ("old", "new"):
        with drafts.workspace_beside(tmp_path / "out") as workspace:
            (workspace / "draft").mkdir()
            (workspace / "draft" / name).touch()
            drafts.publish(workspace / "draft", tmp_path / "out")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["new", "out"]
