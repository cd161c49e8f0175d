import pytest

from tests.phonons.systems import problem_on, silicon


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def interface():
    return problem_on(silicon(), range(8, 24))
