"""The files that a drop zone sends."""

from typing import cast
from urllib.parse import unquote

from django.http import HttpRequest

from tracehub.core.bodies import ReceivedFile
from tracehub.traces.raw_files import NamedFile

NO_FILES = "Choose at least one file."


def dropped_files(request: HttpRequest) -> list[NamedFile]:
    """Django keeps no folder of a file's name, yet folders group a run's files: so drop.js percent-encodes paths."""
    files = cast(list[ReceivedFile], request.FILES.getlist("files"))
    encoded = request.POST.get("encoded_paths")
    return [
        (unquote(file.path).replace("\0", "") if encoded else file.path, file.file)
        for file in files
        if file.file
    ]
