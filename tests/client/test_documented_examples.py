import re
import shlex
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text()


@pytest.fixture(autouse=True)
def results_folder(proxy, write, runs, tmp_path, monkeypatch):
    (tmp_path / "results" / "pipeline_info").mkdir(parents=True)
    write(runs(1), "results/pipeline_info/run.json")
    monkeypatch.chdir(tmp_path)


def test_the_commands_run(tracehub, proxy):
    lines = re.findall(
        r"^tracehub (.*?)(?: > \S+)?$", PAGE.replace("https://hub.example.org", proxy.url), re.M
    )
    outputs = [tracehub(*shlex.split(line, comments=True)).stdout for line in lines]
    assert "withName" in outputs[-1]


def test_the_python_examples_run(capsys):
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.S):
        exec(example, {})
    uploaded, next_task = capsys.readouterr().out.splitlines()
    assert uploaded == "1 0 0"
    assert next_task.startswith("transform ")
