import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.formats.engine_files import nextflow_dot, nextflow_row, nextflow_trace

STEPS = ("DEMO:TRIM", "DEMO:ALIGN", "DEMO:COUNT", "DEMO:SUMMARIZE")
_PATIENCE_MS = 60_000


# While Playwright runs, its event loop makes Django refuse the database, so it lasts for one module only.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_window(browser):
    """Opens a hub as a new visitor. The test fails on a console error, or on a request to anywhere else."""
    contexts, faults = [], []

    def open_at(hub, user=None, **options):
        contexts.append(context := browser.new_context(base_url=hub.url, **options))
        context.set_default_timeout(_PATIENCE_MS)
        context.on("console", lambda message: message.type == "error" and faults.append(message.text))
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.route(
            lambda url: not url.startswith(f"{hub.url}/"),
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        page = context.new_page()
        if user:
            page.goto("/")
            page.get_by_label("Username").fill(user.name)
            page.get_by_label("Password").fill(user.password)
            page.keyboard.press("Enter")
            page.wait_for_url("/")
        return page

    yield open_at
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def run_folder(tmp_path):
    """A Nextflow run's results: its records, and what usually lies beside them."""
    fields = {"cpus": 4, "memory": 8 * 2**30, "peak_rss": 2**29}
    rows = [nextflow_row(number, f"{name} (sample)", **fields) for number, name in enumerate(STEPS, 1)]
    files = {
        "pipeline_info/execution_trace.txt": nextflow_trace(rows),
        "pipeline_info/pipeline_dag.dot": nextflow_dot(*STEPS),
        "reads/sample.fastq.gz": "data",
        f"work/ab/{'c' * 30}/.command.log": "log",
        "matrix.bin": "",
    }
    for name, text in files.items():
        (path := tmp_path / "results" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    with (tmp_path / "results/matrix.bin").open("wb") as huge:
        huge.truncate(300 * 2**20)
    return tmp_path / "results"
