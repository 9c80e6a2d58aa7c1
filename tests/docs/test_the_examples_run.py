"""The manual's blocks, run as a reader would run them, against the suite's hub."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.docs.examples import NOT_RUN, RUN
from tests.docs.pages import PAGES, ROOT, block, blocks
from tests.formats.engine_files import nextflow_row, nextflow_trace
from tests.plans import per_sample_run
from tests.spark.logs import etl, log

TRACE = nextflow_trace(
    [
        nextflow_row(number, f"RNASEQ:{name}", cpus=4, memory=2**33)
        for number, name in enumerate(["TRIM", "ALIGN"], 1)
    ]
)
PLAN = {"run_id": "listed", "runtime_s": 9, "metadata": {"workflow": "rnaseq"}, "tasks": [{"id": "only"}]}
JOBS = """\
JobID|JobName|State|Submit|Elapsed|Timelimit|AllocCPUS|ReqMem|TotalCPU|MaxRSS
4711|assemble|COMPLETED|2024-05-01T08:00:00|01:00:00|02:00:00|8|32G|06:00:00|
4711.batch|batch|COMPLETED|2024-05-01T08:00:00|01:00:00||8||06:00:00|4G
"""
# Neither engine is installed. One prints made-up jobs, and the other shows the config that it was given.
STAND_INS = """
sacct() { cat "$HOME/jobs"; }
nextflow() { [[ $* != *" -c "* ]] || cat "${@: -1}"; }
"""


@pytest.fixture(scope="module")
def reader(hub):
    return hub.create_user(staff=True)


@pytest.fixture
def folder(reader, tmp_path, monkeypatch):
    """Where the reader stands, among the files that the manual names."""
    (tmp_path / "results" / "pipeline_info").mkdir(parents=True)
    files = {
        "results/pipeline_info/trace.txt": TRACE,
        "trace.txt": TRACE,
        "plan.json": json.dumps(PLAN),
        "jobs": JOBS,
        "eventlog": log(etl()),
        "samplesheet.csv": "sample,fastq_1\na,a.fq\nb,b.fq\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"), str(tmp_path))
    login = {name: reader.environment[name] for name in ("TRACEHUB_URL", "TRACEHUB_TOKEN")}
    for name, value in (homes | login | {"no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def stored_trace(user):
    upload = user.api.post("uploads/", json=PLAN).json()
    return user.finished(f"uploads/{upload['id']}/")["trace_ids"][0]


def filled_in(text, hub, reader):
    """With what a reader puts in place of the manual's addresses and capitals."""
    text = re.sub(r"https://hub\.example\.org|http://127\.0\.0\.1:8000", hub.url, text)
    if "TRACE_ID" in text:
        text = text.replace("TRACE_ID", stored_trace(reader))
    if "--workflow nf-core/rnaseq" in text:
        for name in ("a.fq", "b.fq"):
            with Path(name).open("wb") as reads:
                reads.truncate(2**30)  # sparse
        run = per_sample_run(metadata={"workflow": "nf-core/rnaseq", "input_bytes": 8 * 2**30})
        run["tasks"][1]["tool"] = "QUANTIFY"
        upload = reader.api.post("uploads/?visibility=private&tool_names=true", json=run).json()
        reader.finished(f"uploads/{upload['id']}/")
    if "USER_NAME" in text:
        stored_trace(contributor := hub.create_user())
        (listed,) = reader.api.get(f"admin/contributors/?username={contributor.name}").json()["results"]
        text = text.replace("USER_NAME", contributor.name).replace("USER_ID", str(listed["id"]))
    return text


def run_shell(script):
    subprocess.run(["bash", "-e", "-o", "pipefail", "-c", STAND_INS + script], check=True, timeout=300)


def run_new_engine(source):
    """In a copy of the package, saved under the name in its first line."""
    shutil.copytree(ROOT / "tracehub", "tracehub")
    Path(source.splitlines()[0].removeprefix("# ")).write_text(source)
    Path("eggs.txt").write_text("# stopwatch\nboil 240\n")
    run_shell("PYTHONPATH=. tracehub convert eggs.txt")


def run_native_trace(document):
    Path("trace.json").write_text(document)
    run_shell("tracehub convert trace.json")


RUNNERS = {
    "sh": run_shell,
    "python": lambda source: run_new_engine(source) if source.startswith("# tracehub/") else exec(source, {}),
    "json": run_native_trace,
    "yaml": lambda steps: run_shell(yaml.safe_load(steps)[0]["run"]),
}


@pytest.mark.parametrize(("page", "words"), RUN)
@pytest.mark.usefixtures("folder")
def test_an_example_does_what_its_page_says(page, words, hub, reader, capfd):
    language, text = block(page, words)
    RUNNERS[language](filled_in(text, hub, reader))
    printed = capfd.readouterr()
    assert re.search(RUN[page, words], printed.out, re.DOTALL), printed
    assert "Warning" not in printed.err


@pytest.mark.parametrize("page", PAGES)
def test_every_block_is_run_or_has_a_reason_not_to_be(page):
    listed = [block(page, words) for name, words in [*RUN, *NOT_RUN] if name == page]
    assert sorted(listed) == sorted(blocks(page)), "add it to tests/docs/examples.py"


def test_the_tests_that_the_reasons_name_exist():
    for path, test in re.findall(r"((?:tests|\.ci)/[\w/.-]+)(?:::(\w+))?", " ".join(NOT_RUN.values())):
        assert (ROOT / path).exists()
        assert not test or f"def {test}(" in (ROOT / path).read_text()
