"""Using the members' pages through Django's HTTP client."""

import re
from html.parser import HTMLParser
from urllib.parse import quote

import msgspec
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.formats.engine_files import nextflow_dot, nextflow_row, nextflow_trace
from tests.people import work_off_queues
from tests.visiting import signed_in

STEPS = ("DEMO:SECRET_TRIM", "DEMO:SECRET_ALIGN", "DEMO:SECRET_COUNT")


def nextflow_folder(folder="results/pipeline_info", **fields):
    fields = {"cpus": 4, "memory": 8 * 2**30, "peak_rss": 2**29} | fields
    rows = [nextflow_row(number, f"{name} (patient-7)", **fields) for number, name in enumerate(STEPS, 1)]
    return {f"{folder}/trace.txt": nextflow_trace(rows), f"{folder}/dag.dot": nextflow_dot(*STEPS)}


def dropped(files):
    """As the drop zone sends them."""
    parts = [
        SimpleUploadedFile(
            quote(path, safe=""), each.encode() if isinstance(each, str) else msgspec.json.encode(each)
        )
        for path, each in files.items()
    ]
    return {"files": parts, "encoded_paths": "1"}


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.status, self.html = response.status_code, response.getvalue().decode()
        self.elements, self._words = [], []
        self.feed(self.html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        self._words.append(" ")

    def handle_data(self, data):
        self._words.append(data)

    def find(self, tag, **wanted):
        return [found for name, found in self.elements if name == tag and wanted.items() <= found.items()]

    def link(self, rel):
        return next((link["href"] for link in self.find("a", rel=rel)), None)

    @property
    def hidden(self):
        """What the page's forms send unseen."""
        fields = {}
        for field in self.find("input", type="hidden"):
            fields.setdefault(field["name"], []).append(field.get("value", ""))
        return fields

    @property
    def trace_ids(self):
        return re.findall(r'href="/traces/([0-9a-f-]{36})/"', self.html)


class Visitor:
    def __init__(self, person):
        self.client = signed_in(person)

    def get(self, address):
        page = Page(self.client.get(address))
        assert page.status == 200
        return page

    def post(self, address, form=()):
        return Page(self.client.post(address, dict(form), follow=True))

    def preview(self, files):
        """The address of the upload's page, once a worker has read the files."""
        address = self.client.post("/upload/", dropped(files)).url
        work_off_queues()
        return address

    def upload(self, files, **choices):
        """The ids of the traces that the files became."""
        address = self.preview(files)
        self.post(address, {"visibility": "shared"} | choices)
        work_off_queues()
        return self.get(address).trace_ids


def change(visitor, action, answers=(), **selection):
    """Asks, and then confirms with what the confirming page carries."""
    page = visitor.post("/traces/change/", {"action": action} | selection)
    return visitor.post("/traces/change/", page.hidden | dict(answers))


def enrich(visitor, pk, entries, tags=""):
    form = visitor.get(f"/traces/{pk}/enrich/").hidden
    return visitor.post(
        f"/traces/{pk}/enrich/", form | {"key": list(entries), "value": list(entries.values()), "tags": tags}
    )


def as_shown(page, **typed):
    """The Enrich page's form as a browser would send it, with some values typed over."""
    keys, values, tags = (
        [field.get("value", "") for field in page.find("input", name=name)]
        for name in ("key", "value", "tags")
    )
    tags = typed.pop("tags", tags)
    entries = dict(zip(keys, values, strict=True)) | typed
    return page.hidden | {"key": list(entries), "value": list(entries.values()), "tags": tags}
