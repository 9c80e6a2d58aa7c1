import subprocess
import sys

import pytest

from tests.exports.answers import answered, config, sized, unsized
from tracehub import exports
from tracehub.workflow.types import Requested, Task, Workflow
from tracehub.workflow.units import GIB


@pytest.mark.parametrize("engine", exports.ENGINES)
def test_comments_give_the_evidence_the_old_request_and_a_cap_below_the_need(engine):
    rule = sized("align", mib=8192, requested=Requested(12, 72 * GIB))
    text = config(engine, rule, unsized("new"), caps=exports.Caps(memory=4 * GIB))
    assert "align: 12 attempts." in text
    assert "Requested before: cores 12, memory 72 GiB." in text
    assert "The cap on memory, 4 GiB, is below the 8 GiB needed." in text
    assert "new: no evidence, so it keeps its request." in text


@pytest.mark.parametrize("engine", exports.ENGINES)
def test_a_hub_s_words_cannot_leave_their_comment(engine):
    lines = config(engine, sized("align", basis="one\nINJECTED\rINJECTED\u2028INJECTED")).splitlines()
    assert [line.lstrip("#/ ") for line in lines if "INJECTED" in line] == [
        "align: one?INJECTED?INJECTED?INJECTED."
    ]


def test_what_cannot_be_written_is_refused_with_its_cause():
    with pytest.raises(exports.ExportError, match="percentage of a machine"):
        config("slurm", sized("M1"), memory_unit="machine_percent")
    with pytest.raises(exports.ExportError, match="nextflow, snakemake, slurm"):
        config("airflow", sized("align"))
    with pytest.raises(exports.ExportError, match="at least a minute"):
        exports.Caps(runtime_s=10)


def test_a_folder_of_runs_is_covered_by_the_most_complete_and_recent():
    def run(run_id, names, started_at, status="succeeded"):
        tasks = [Task(name, runtime_s=1) for name in names]
        return Workflow(run_id=run_id, status=status, started_at=started_at, tasks=tasks)

    runs = [run("old", "abc", 1), run("new", "abc", 2), run("cut", "ab", 3, "failed"), run("side", "ax", 0)]
    assert [plan.run_id for plan in exports.choose_plans(runs)] == ["new", "side"]


def test_a_name_in_several_plans_is_sized_once_by_the_first_with_evidence():
    answers = [answered(unsized("a")), answered(sized("a", 3)), answered(sized("a", 5), sized("b", 7))]
    lines = exports.render_all("slurm", answers).text.splitlines()
    assert [line[-1] for line in lines if "--cpus-per-task=" in line] == ["3", "7"]


def test_exports_load_no_heavy_library():
    code = "import sys, tracehub.exports.spreadsheet; print({'numpy', 'django', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
