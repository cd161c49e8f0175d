import random

import pytest

from mdts_workflows.calculators.core.arguments import Arguments
from mdts_workflows.errors import InputError
from mdts_workflows.inputs.stored_file import StoredFile


def store(folder, data):
    (folder / "Cu.eam").write_bytes(data)
    return StoredFile.parse("Cu.eam", folder=folder)


def test_binary_contents_survive_the_original(tmp_path):
    data = b"\0\r\n\xff"
    stored = store(tmp_path, data)
    (tmp_path / "Cu.eam").unlink()
    again = StoredFile.parse(stored.model_dump(mode="json"))
    assert again == stored
    assert again.write(tmp_path).read_bytes() == again.cached_path().read_bytes() == data


def test_text_is_the_same_as_windows_saves_it(tmp_path):
    assert store(tmp_path, b"\xef\xbb\xbfa\r\nb\r\n") == store(tmp_path, b"a\nb\n")
    assert store(tmp_path, b"a\nc\n").digest != store(tmp_path, b"a\nb\n").digest


def test_missing_and_oversized_files_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*none.eam: No such file"):
        StoredFile.parse("none.eam", folder=tmp_path)
    with pytest.raises(InputError, match="worker_files"):
        store(tmp_path, random.Random(0).randbytes(10_100_000))


def test_small_binaries_and_the_users_own_text_keep_every_byte(tmp_path):
    assert store(tmp_path, b"\x01\r\n\xff\r").read() == b"\x01\r\n\xff\r"
    (tmp_path / "data").write_bytes(b"\xef\xbb\xbfA\rB\r\n")
    given = Arguments.parse({"files": {"data": "data"}}, folder=tmp_path)
    assert given.files["data"].cached_path().read_bytes() == b"\xef\xbb\xbfA\rB\r\n"
    # As format 1 has it, and as another checkout of the same text would give it.
    assert given.files["data"].digest == store(tmp_path, b"A\nB\n").digest
