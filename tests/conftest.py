import pytest


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRIDSTREAM_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
