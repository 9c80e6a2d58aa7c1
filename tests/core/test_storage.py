import random

import pytest
from django.core.files.base import ContentFile

from tracehub.core.storage import DatabaseStorage, FolderStorage


@pytest.fixture(params=["folder", "database"])
def storage(request, db, tmp_path):
    return FolderStorage(tmp_path) if request.param == "folder" else DatabaseStorage()


@pytest.mark.parametrize("size", [0, 10, 5 * 2**20])
def test_a_file_comes_back_whole_until_it_is_deleted(storage, size):
    content = random.Random(0).randbytes(size)
    assert storage.listdir("things") == ([], [])
    name = storage.save("things/one", ContentFile(content))
    with storage.open(name) as file:
        assert file.read() == content
    assert storage.listdir("things") == ([], ["one"])
    storage.delete(name)
    with pytest.raises(FileNotFoundError):
        storage.open(name)
