"""Receiving a request's body within limits."""

import gzip
import tempfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from rest_framework.exceptions import APIException, ParseError
from rest_framework.parsers import BaseParser, DataAndFiles

MAX_BODY_BYTES = 256 * 2**20


class TooLarge(APIException):
    status_code = 413


class ReceivedFile(UploadedFile):
    path: str  # as the sender named it; nothing is ever opened by it


class AnonymousFileHandler(FileUploadHandler):
    """Unlike Django's own, its temporary files have no name, so a killed process leaves none behind."""

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        self.file = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115 (closed with the request)

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.file.write(raw_data)

    def file_complete(self, file_size: int) -> UploadedFile:
        self.file.seek(0)
        received = ReceivedFile(self.file, "file", self.content_type, file_size)
        received.path = self.file_name or ""
        return received


class FolderParser(BaseParser):
    """Multipart, keeping the folders in each file's name: they group a run's files."""

    media_type = "multipart/form-data"

    class _Parser(MultiPartParser):
        def sanitize_file_name(self, file_name: str) -> str:
            return file_name.replace("\\", "/").replace("\0", "")

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> DataAndFiles:
        request = parser_context["request"]
        try:
            return DataAndFiles(*self._Parser(request.META, stream, request.upload_handlers, "utf-8").parse())
        except MultiPartParserError as error:
            raise ParseError(f"The form cannot be read: {error}") from None


def limit_body_size(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        length = request.META.get("CONTENT_LENGTH") or ""
        if length.isdecimal() and int(length) > MAX_BODY_BYTES:
            cause = f"The request is over the limit of {MAX_BODY_BYTES // 2**20} MiB."
            return JsonResponse({"error": f"{cause} `tracehub upload` sends files of any size."}, status=413)
        if not length and "HTTP_TRANSFER_ENCODING" in request.META:
            return JsonResponse({"error": "The request needs a Content-Length."}, status=411)
        return get_response(request)

    return middleware


def read_body(request: Any, limit: int) -> bytes:
    return b"".join(body_pieces(request, limit))


def body_pieces(request: Any, limit: int) -> Iterator[bytes]:
    """The body, unzipped if its Content-Encoding says so."""
    zipped = request.META.get("HTTP_CONTENT_ENCODING", "").lower() == "gzip"
    stream = gzip.GzipFile(fileobj=request, mode="rb") if zipped else request
    size = 0
    try:
        while piece := stream.read(2**20):
            size += len(piece)
            if size > limit:
                raise TooLarge(f"The body is over this route's limit of {limit // 2**20} MiB.")
            yield piece
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ParseError("The body is not whole gzip data, though Content-Encoding says so.") from None
    # A connection that broke halfway just ends, and half of a JSON Lines file would pass for a whole one.
    if not zipped and size < int(request.META.get("CONTENT_LENGTH") or 0):
        raise ParseError("The body is shorter than its Content-Length.")
