import csv
import io
import json
from random import Random

import pytest

from tests.frontend.reading import Page
from tests.plans import run, runs
from tracehub.accounts.models import User
from tracehub.traces import index_scan, listing

DAY = 86_400


@pytest.fixture
def _short_pages(monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 4)
    monkeypatch.setattr(index_scan, "_SAMPLE", 2)
    monkeypatch.setattr(index_scan, "_LONGEST_WALK", 10)


def walk(visitor, address, rel):
    pages = [visitor.get(address)]
    while link := pages[-1].link(rel):
        pages.append(visitor.get(f"/traces/{link}"))
    return pages


@pytest.mark.usefixtures("_short_pages")
def test_every_sort_pages_through_each_trace_once_in_both_directions(mine, owner):
    random = Random(0)
    owner.upload(
        *(
            run(
                f"run-{number}",
                random.choice([None, 0, 1.5, 1.5, 60]),
                "abc"[: random.randint(1, 3)],
                started_at=random.choice([None, DAY, 2 * DAY]),
            )
            for number in range(18)
        )
    )
    traces = owner.traces()

    for name, field in {
        "added": "uploaded_at",
        "runtime": "runtime_s",
        "tasks": "task_count",
        "started": "started_at",
    }.items():
        for sign in ("", "-"):
            known = sorted((each[field], each["id"]) for each in traces if each[field] is not None)
            unknown = sorted(each["id"] for each in traces if each[field] is None)
            step = -1 if sign else 1
            pages = walk(mine, f"/traces/?sort={sign}{name}", "next")
            assert [pk for page in pages for pk in page.trace_ids] == [pk for _, pk in known][
                ::step
            ] + unknown[::step]
            back = walk(mine, f"/traces/{pages[-1].link('prev')}", "prev")
            assert [page.trace_ids for page in back] == [page.trace_ids for page in pages[-2::-1]]


@pytest.mark.usefixtures("_short_pages")
def test_filters_find_rare_traces_however_they_are_sorted(mine, owner, outsider):
    outsider.upload(*runs(20))
    owner.upload(run("long", 7200, metadata={"workflow": "Größe"}, status="failed"))
    (rare,) = owner.traces("mine=true")

    for query in ("search=größe", "mine=true", "status=failed", "min_runtime_s=1h", "workflow=größe"):
        assert mine.get(f"/traces/?{query}&sort=runtime").trace_ids == [rare["id"]]


def test_a_filter_that_cannot_be_read_matches_nothing_and_says_why(mine, owner):
    owner.upload(run())

    page = mine.get("/traces/?min_runtime_s=5")

    assert "write it with a unit" in page.text
    assert page.trace_ids == []
    assert mine.client.get("/traces/traces.jsonl?min_runtime_s=5").status_code == 400


@pytest.mark.parametrize(
    "query",
    [
        "sort=workspace",
        "after=x",
        "sort=started&after=1_" + "0" * 32,
        "sort=runtime&before=x_" + "0" * 32,
        "sort=started&after=at1e99_" + "0" * 32,
        "after=at_" + "0" * 32,
    ],
)
def test_a_mangled_address_is_refused(mine, query):
    assert mine.client.get(f"/traces/?{query}").status_code == 400


@pytest.mark.parametrize(
    ("standing", "told"), [("pending", "awaits approval"), ("suspended", "is suspended")]
)
def test_someone_who_is_not_admitted_is_told_why_and_sees_no_trace(theirs, owner, outsider, standing, told):
    owner.upload(run())
    User.objects.filter(pk=outsider.user.pk).update(standing=standing)

    page = Page(theirs.client.get("/traces/", follow=True))

    assert told in page.text
    assert page.trace_ids == []


def test_a_filtered_download_has_others_traces_in_their_shared_form(theirs, owner):
    owner.upload(*runs(3), run("other", engine="slurm"), options="task_names=true")
    owner.upload(run("hidden"), options="visibility=private")

    lines = theirs.client.get("/traces/traces.jsonl?engine=nextflow").getvalue().splitlines()

    assert [[task["id"] for task in json.loads(line)["tasks"]] for line in lines] == [["t1", "t2", "t3"]] * 3


def test_the_csv_gives_others_only_the_day_and_no_tags(mine, theirs, owner):
    (pk,) = owner.upload(run(started_at=DAY + 3600, metadata={"input_bytes": 5}))["trace_ids"]
    owner.send("PATCH", f"traces/{pk}/", {"tags": ["ours"]})

    own, others = (
        next(csv.DictReader(io.StringIO(each.client.get("/traces/traces.csv").getvalue().decode())))
        for each in (mine, theirs)
    )

    assert (own["started_at"], own["tags"], own["input_bytes"]) == ("1970-01-02T01:00:00+00:00", "ours", "5")
    assert (others["started_at"], others["tags"]) == ("1970-01-02", "")


def test_quotes_and_backslashes_are_found_in_tags_and_metadata(mine, owner):
    pk, _ = owner.upload(run(metadata={"site": 'lab\\"north"'}), run("other"))["trace_ids"]
    owner.send("PATCH", f"traces/{pk}/", {"tags": ['the "good" one']})

    for query in ('tag=the "good" one', 'search="good"', "search=lab%5C%22n"):
        assert mine.get(f"/traces/?{query}").trace_ids == [pk]


def test_a_number_of_tasks_must_be_whole(mine, owner):
    owner.upload(run())

    for number in ("3.5", "-1e99999"):
        assert "Enter a whole number" in mine.get(f"/traces/?min_tasks={number}").text
        assert owner.send("GET", f"traces/?max_tasks={number}").status_code == 400
    assert len(mine.get(f"/traces/?max_tasks={10**30}").trace_ids) == 1


def test_a_search_longer_than_any_text_is_refused(mine):
    assert "has at most" in mine.get(f"/traces/?search={'a' * 60_000}").text


@pytest.mark.usefixtures("_short_pages")
def test_a_run_just_uploaded_comes_first_for_its_workspace_alone(mine, theirs, owner, outsider):
    outsider.upload(*runs(10))
    own = [owner.upload(each)["trace_ids"][0] for each in runs(3)]
    own += owner.upload(*(run(f"at {hour}", started_at=hour * 3600) for hour in (3, 1, 2)))["trace_ids"]
    newest_first = [own[position] for position in (3, 5, 4, 2, 1, 0)]
    outsider.upload(run("later"))

    def listed(visitor, query=""):
        return [pk for page in walk(visitor, f"/traces/?{query}", "next") for pk in page.trace_ids]

    assert listed(mine)[:6] == mine.get("/").trace_ids == newest_first
    assert listed(mine, "sort=-started")[:3] == newest_first[:3]
    assert [trace["id"] for trace in owner.traces()] == listed(mine)
    assert [pk for pk in listed(theirs) if pk in own] == sorted(own, reverse=True)


def test_search_finds_the_id_and_the_title_that_the_list_shows(mine, theirs, owner):
    sent = [run("plain"), run("named", metadata={"workflow": "RNA seq"}), run("job", engine="slurm")]
    plain, named, _ = owner.upload(*sent)["trace_ids"]
    (hidden,) = owner.upload(run("hidden", engine="spark"), options="visibility=private")["trace_ids"]

    for text in (plain[-6:], plain[-6:].upper(), plain, "Nextflow run", f"Nextflow run {plain[-6:]}"):
        assert theirs.get(f"/traces/?search={text}").trace_ids == [plain]
    assert theirs.get(f"/traces/?search=RNA seq {named[-6:]}").trace_ids == [named]
    assert mine.get(f"/traces/?search={hidden[-6:]}").trace_ids == [hidden]
    for text in (hidden, hidden[-6:], f"Slurm run {plain[-6:]}"):
        assert theirs.get(f"/traces/?search={text}").trace_ids == []
