import json
import re
import uuid

import pytest
from django.apps import apps
from django.contrib import admin
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from tests.access.table import ADMIN_MODELS, OUT, ROLES, TABLE
from tests.curation.curating import open_flags, post
from tests.people import Person, refresh
from tests.plans import run, runs, task
from tests.visiting import signed_in, text
from tracehub.accounts.models import Invitation, Member
from tracehub.accounts.workspaces import invite
from tracehub.core.models import FileChunk, RateWindow
from tracehub.curation.models import Inspection
from tracehub.estimates.models import Cluster
from tracehub.traces.models import PublishedRun, Withdrawal

SECRET = "confidential"


def routes(patterns, prefix=""):
    for each in patterns:
        route = URLResolver._join_route(prefix, str(each.pattern))
        yield from routes(each.url_patterns, route) if isinstance(each, URLResolver) else [route]


def test_the_table_holds_every_route():
    def example(name):
        is_uuid = name[1] in ("shared", "private", "quarantined", "upload", "preview", "history")
        return str(uuid.UUID(int=0)) if is_uuid else "1"

    covered = {resolve(re.sub(r"{(.*?)}", example, path)).route for _, path, *_ in TABLE}
    assert sorted(set(routes(get_resolver().url_patterns)) - covered) == []


@pytest.fixture
def people(person, outsider, staff):
    owner = person("olive")
    teammate = Person(Member.objects.create(user=person("teammate").user, workspace=owner.workspace))
    return {"outsider": outsider, "teammate": teammate, "owner": owner, "staff": staff}


@pytest.fixture
def things(people):
    """A row in every table, and the secret wherever only the owner's workspace may look."""
    owner, staff = people["owner"], people["staff"]
    names = "task_names=true&tool_names=true"
    odd = run("odd", tasks=[task(SECRET, runtime_s=9000, tool="fastqc")])
    shared, quarantined, *_ = owner.upload(odd, *runs(4, names=(SECRET, "b")), options=names)["trace_ids"]
    owner.send("PATCH", f"traces/{shared}/", {"tags": [SECRET]})
    hidden = run(SECRET, engine=SECRET, metadata={SECRET: SECRET}, tasks=[task("a", tool=SECRET)])
    upload = owner.upload(hidden, options=f"{names}&visibility=private")
    post(staff, "traces/quarantine/", {"ids": [quarantined], "reason": "Wrong"})
    signed_in(owner).get("/account/notices/")
    refreshed = refresh()
    cluster = Cluster.objects.order_by("-size").first()
    post(staff, f"clusters/{cluster.number}/label/", {"text": "A label"})
    flag = open_flags(staff)[0]["id"]
    preview = re.search("[0-9a-f-]{36}", signed_in(owner).post("/upload/", {"files": _file()}).url)[0]
    owner.upload(run("later"))
    invite(owner=owner.member, note=SECRET)
    FileChunk.objects.create(name="a file", position=0, data=b"")
    # Requests write none while the process still holds an allowance from an earlier test.
    RateWindow.objects.create(key="a caller", minute=0)
    Withdrawal.objects.create(trace_id=uuid.uuid4())
    Inspection.objects.create()
    PublishedRun.objects.create(contributor=staff.user, lab="north", sources=[])
    found = {
        "shared": shared,
        "quarantined": quarantined,
        "private": upload["trace_ids"][0],
        "upload": upload["id"],
        "preview": preview,
        "batch": owner.send("POST", "estimate-batches/", {"plans": [hidden]}).json()["id"],
        "history": owner.get(f"workflow-histories/?trace={shared}")["results"][0]["id"],
        "refresh": refreshed.pk,
        "snapshot": refreshed.snapshot_id,
        "cluster": cluster.number,
        "flag": flag,
        "key": post(staff, "metadata-keys/", {"name": "queue", "kind": "text"})["id"],
        "user": owner.user.pk,
        "workspace": owner.workspace.pk,
        "owner": owner.member.pk,
        "teammate": people["teammate"].member.pk,
        "token": owner.member.tokens.get().pk,
        "invitation": Invitation.objects.get().pk,
    }
    for model in ADMIN_MODELS:
        rows = admin.site.get_model_admin(apps.get_model(*model.split("/"))).get_queryset(None)
        found[model] = admin.utils.quote(rows.values_list("pk", flat=True)[0])
    return found


def _session(person):
    browser = signed_in(person)
    browser.post("/workspace/switch/", {"workspace": person.workspace.pk})
    return browser.cookies["sessionid"].value


def _file():
    return SimpleUploadedFile("run.json", json.dumps(run(SECRET, names=[SECRET])).encode())


def test_each_role_gets_what_the_table_says_and_learns_no_secret(people, things):
    sessions = {role: _session(person) for role, person in people.items()}
    browser, wrong, leaks = Client(), [], []
    for method, path, rule, *body in TABLE:
        url = path.format_map(things)
        for role, expected in zip(ROLES, rule, strict=True):
            browser.cookies.clear()
            with transaction.atomic():
                if url.startswith("/api/v1/"):
                    headers = {"Authorization": f"Bearer {people[role].token}"} if role in people else {}
                    response = browser.generic(
                        method, url, json.dumps(*body or [{}]), "application/json", headers=headers
                    )
                else:
                    browser.cookies["sessionid"] = sessions.get(role, "")
                    form = {name: value.format_map(things) for name, value in dict(*body).items()}
                    response = browser.get(url) if method == "GET" else browser.post(url, form)
                seen = f"{text(response)} {response.headers}".lower()
                transaction.set_rollback(True)
            signs_in = response.get("Location", "").startswith(("/sign-in/", "/admin/login/"))
            if (outcome := OUT if signs_in else response.status_code) != expected:
                wrong.append(f"{method} {path} as {role}: {outcome}, not {expected}")
            secrets = (
                [] if role in ("owner", "teammate") else [SECRET] if role == "staff" else [SECRET, "olive"]
            )
            leaks += [f"{method} {path} tells {role} {secret}" for secret in secrets if secret in seen]
    assert not wrong + leaks, "\n".join(wrong + leaks)
