import pytest


@pytest.fixture
def here(tmp_path, monkeypatch):
    """The folder of runs, for commands that are run in this process."""
    monkeypatch.chdir(tmp_path)
    return tmp_path / "output" / "runs"
