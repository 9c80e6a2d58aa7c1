"""Links, commands, options, settings, routes and files that the manual names."""

import re
import uuid
from contextlib import suppress
from functools import cache
from importlib.util import find_spec

import pytest
from django.core.management import get_commands
from django.urls import Resolver404, resolve
from typer.main import get_command

from tests.docs.pages import PAGES, ROOT, code, prose
from tracehub.client.cli import app
from tracehub.server.processes import hub_processes

COMMAND = get_command(app)
PACKAGES = ("tracehub", "encoders", "workers", "frontend", "tests", "benchmarks", "examples")
# Snakemake's and sbatch's.
FOREIGN_OPTIONS = {
    *("--job-name", "--immediate-submit", "--quiet", "--touch"),
    *("--benchmark-extended", "--d3dag", "--dag", "--profile", "--rulegraph", "--workflow-profile"),
    *("--cpus-per-gpu", "--mem-per-gpu", "--time-min"),
    *("--mem-per-cpu", "--ntasks"),
}
OPTION = r"(?<![\w-])--[a-z][a-z0-9-]*"
SETTING = r"\b(?:TRACEHUB|DATABASE|CELERY|EMAIL|WEB)_[A-Z_]+\b"

each_page = pytest.mark.parametrize("page", PAGES)


def named(page, pattern):
    return {found for text in code(page) for found in re.findall(pattern, text)}


def commands(group=COMMAND):
    return [
        group,
        *(each for command in getattr(group, "commands", {}).values() for each in commands(command)),
    ]


def options(*among):
    declared = (
        option for command in among for option in command.params if not getattr(option, "hidden", False)
    )
    return {
        name
        for option in declared
        for name in [*option.opts, *option.secondary_opts]
        if name.startswith("--")
    }


@cache
def source(*folders):
    return "\n".join(path.read_text() for folder in folders for path in (ROOT / folder).rglob("*.py"))


def is_route(path):
    for example in (uuid.uuid4(), 1):
        with suppress(Resolver404):
            # What answers for all unknown routes has no name.
            if resolve(re.sub(r"\{\w+\}", str(example), path)).url_name:
                return True
    return False


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose(page)):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(path.name), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_links_to_every_page():
    assert [page for page in PAGES if f"{page})" not in prose("README.md")] == ["README.md"]


@each_page
def test_a_command_has_the_options_that_it_is_given(page):
    for line in named(page, r"(?<![\w/-])(?<!--username )tracehub ([a-z][^#|>&;]*)"):
        if line.startswith(("import ", "tracehub")):
            continue
        command, words = COMMAND, line.split()
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        if command.name == "manage":
            assert words[0] in get_commands()
        else:
            assert set(re.findall(OPTION, line)) <= options(command), line


@each_page
def test_an_option_by_itself_is_one_of_the_command_s(page):
    assert named(page, f"^{OPTION}") - FOREIGN_OPTIONS <= options(*commands())


def test_the_page_on_the_command_names_all_its_options():
    assert options(*commands()) <= named("api.md", OPTION)


@each_page
def test_settings_are_read_somewhere(page):
    known = source("tracehub", "tests") + (ROOT / "docker-compose.yml").read_text()
    assert {name for name in named(page, SETTING) if not re.search(rf"\b{name}\b", known)} == set()


def test_an_unknown_route_is_noticed():
    assert not any(map(is_route, ["/api/v1/nothing/", "/admin/nothing/", "/nothing/"]))


@each_page
def test_routes_resolve(page):
    paths = named(page, r"(?:^|GET |POST |DELETE |_URL)(/(?:api|account|admin|healthz|metrics)\b[\w/{}-]*)")
    if page == "curation.md":
        paths |= {f"/api/v1/admin/{path}" for path in named(page, r"^(?:DELETE )?([a-z][\w/{}-]*/)$")}
    assert {path for path in paths - {"/api/v1/admin/"} if not is_route(path)} == set()


@each_page
def test_files_modules_and_targets_exist(page):
    paths = named(page, rf"^(?:{'|'.join(PACKAGES)}|\.ci)/[\w/.-]*$") - {"tracehub/1"}
    if page == "privacy.md":
        paths |= {f"tests/{path}" for path in named(page, r"^\w+/(?:test_\w+\.py)?$") - {"tests/"}}
    assert {path for path in paths if not (ROOT / path).exists()} == set()
    assert all(map(find_spec, named(page, r"python -m ([\w.]+)")))
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert named(page, r"^make ([a-z-]+)") <= set(targets)


def test_the_processes_are_those_that_serve_runs():
    served = hub_processes("127.0.0.1:8000")
    shown = named("operation.md", r"^python -m ((?:gunicorn|celery) .*)")
    assert shown == {" ".join(served[name]) for name in ("web", "scheduler", "ingest")}
