import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from tracehub.core.encryption import read_sealed, save_sealed, seal

# The second looks like compressed data, as a piece of an uploaded file may.
PIECES = [b"runs.jsonl" + bytes(10_000), b"\x28\xb5\x2f\xfd and more", b""]


@pytest.mark.parametrize("skip", [0, 1, 3])
def test_a_sealed_file_is_small_and_one_of_the_first_release_still_opens(db, skip):
    new = save_sealed("uploads/new", PIECES)
    old = default_storage.save("uploads/old", ContentFile(b"".join(seal(piece) + b"\n" for piece in PIECES)))

    assert list(read_sealed(new, skip=skip)) == list(read_sealed(old, skip=skip)) == PIECES[skip:]
    with default_storage.open(new) as file:
        assert len(file.read()) < 1000
