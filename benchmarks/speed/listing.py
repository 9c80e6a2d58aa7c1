"""Listing, filtering and paging a hub that is full of Alibaba jobs, through the API and on the traces page."""

import html
import re
import statistics
import time
from collections.abc import Iterator, Mapping

import httpx
import msgspec

from benchmarks.speed.bench import Bench
from tests.running_hub import HubUser
from tracehub.demo.simulator import simulate

_VISITORS_RUNS = 1000
_PAGES = 7
# The page takes a runtime with its unit, and the API without.
_FILTERS = (
    "",
    "mine=true",
    "mine=false",
    "engine=alibaba",
    "engine=synthetic",
    "status=failed",
    "visibility=private",
    "workflow=nightly-sales",
    "tag=none",
    "search=variant",
    "search=nowhere",
    "min_tasks=40",
    "min_tasks=5000",
    "min_runtime_s=3000{s}",
    "min_runtime_s=300{s}&max_runtime_s=360{s}",
    "started_from=1970-01-05&started_until=1970-01-05",
    "engine=synthetic&min_tasks=5",
)
_SORTED = (
    "sort=-runtime",
    "sort=started",
    "sort=tasks",
    f"sort=runtime&after=30_{'0' * 32}",  # millions of rows in, on a large hub
    "sort=runtime&engine=synthetic",
    "sort=-runtime&mine=true",
    "sort=runtime&min_tasks=40",
)
_next_link = re.compile(r'<a (?=[^>]*rel="next")[^>]*href="([^"]+)"').search


def add_a_visitor(bench: Bench) -> HubUser:
    """Someone with a few runs of another engine, which are rare among the rest."""
    visitor = bench.hub.create_user()
    lines = msgspec.json.Encoder().encode_lines(simulate(_VISITORS_RUNS))
    upload = visitor.api.post("uploads/", content=lines, headers={"Content-Type": "application/json"})
    visitor.finished(f"uploads/{upload.json()['id']}/")
    return visitor


def measure(users: Mapping[str, HubUser]) -> Iterator[dict]:
    """Each figure is the median over the first pages, or over the same one if there is no other."""
    browsers = {name: _signed_in(user) for name, user in users.items()}
    yield {"name": "The home page"} | {f"{name}_ms": _paging_ms(each, "/") for name, each in browsers.items()}
    for query in (*_FILTERS, *_SORTED):
        on_page, in_api = f"/traces/?{query.format(s='s')}", f"traces/?{query.format(s='')}"
        times = {f"page_{name}_ms": _paging_ms(browser, on_page) for name, browser in browsers.items()}
        if query in _FILTERS:
            times |= {f"api_{name}_ms": _paging_ms(user.api, in_api) for name, user in users.items()}
        yield {"name": in_api} | times


def _signed_in(user: HubUser) -> httpx.Client:
    browser = httpx.Client(base_url=user.environment["TRACEHUB_URL"], timeout=120)
    token = browser.get("/sign-in/").cookies["csrftoken"]
    browser.post(
        "/sign-in/", data={"username": user.name, "password": user.password, "csrfmiddlewaretoken": token}
    )
    return browser


def _paging_ms(client: httpx.Client, address: str) -> float:
    times = []
    for _ in range(_PAGES):
        started = time.perf_counter()
        response = client.get(address).raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
        if "json" in response.headers["Content-Type"]:
            address = response.json()["next"] or address
        elif link := _next_link(response.text):
            address = f"/traces/{html.unescape(link[1])}"
    return statistics.median(times)
