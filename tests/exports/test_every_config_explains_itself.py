import subprocess
import sys
from itertools import takewhile
from random import Random

import pytest

from tests.exports.answers import answered, config, kept, sized, unsized
from tracehub import exports
from tracehub.exports.amounts import Unit, amount_for
from tracehub.workflow.types import Measured, Requested, Task, Workflow
from tracehub.workflow.units import GIB, MIB

BY_TASK = tuple(filter(exports.sizes_tasks, exports.ENGINES))


@pytest.mark.parametrize("engine", BY_TASK)
def test_comments_give_the_evidence_the_old_request_and_a_cap_below_the_need(engine):
    rule = sized("align", mib=8192, requested=Requested(12, 72 * GIB))
    text = config(engine, rule, unsized("new"), caps=exports.Caps(memory=4 * GIB))
    assert "align: 12 attempts." in text
    assert "Requested before: cores 12, memory 72 GiB." in text
    assert "The cap on memory, 4 GiB, is below the 8 GiB needed." in text
    assert "new: no evidence, so it keeps its request." in text


@pytest.mark.parametrize("engine", BY_TASK)
def test_a_hub_s_words_cannot_leave_their_comment(engine):
    lines = config(engine, sized("align", basis="one\nINJECTED\rINJECTED\u2028INJECTED")).splitlines()
    assert [line.lstrip("#/ ") for line in lines if "INJECTED" in line] == [
        "align: one?INJECTED?INJECTED?INJECTED."
    ]


@pytest.mark.parametrize("engine", BY_TASK)
def test_warnings_come_before_any_setting_and_stay_comments(engine):
    text = config(engine, sized("align"), warnings=["samples\nwas not used."])
    top = takewhile(lambda line: line.startswith(("#", "//")), text.splitlines())
    assert any(line.endswith(" Warning: samples?was not used.") for line in top)


@pytest.mark.parametrize("engine", BY_TASK)
def test_what_is_kept_is_said_to_be_and_is_left_to_the_pipeline(engine):
    rule = kept("train", Requested(12, 72 * GIB, 3600, gpus=2), "cpu", "memory")
    assert "Kept: cores 12, memory 72 GiB, GPUs 2." in config(engine, rule)
    assert exports.first_attempts(engine, [answered(rule)]) == {"train": Requested(runtime_s=1800)}
    assert exports.first_attempts(engine, [answered(rule)], exports.Caps(8))["train"].cpu_cores == 8


# An Airflow DAG's file cannot give a retry more.
@pytest.mark.parametrize("engine", [each for each in BY_TASK if each != "airflow"])
def test_the_bound_on_retries_is_named_and_so_is_a_need_above_it(engine):
    rule, grant = sized("align", mib=100 * 1024), Requested(memory=72 * GIB)
    text = config(engine, rule, largest_grant=grant)
    assert "at 72 GiB, the most memory that your runs show can be granted" in text
    assert "It needs more memory than your runs were ever granted (72 GiB)" in text
    assert "granted" not in config(engine, rule, largest_grant=grant, caps=exports.Caps(memory=500 * GIB))


def test_attempts_cover_the_need_never_shrink_and_keep_to_their_bound():
    random = Random(0)
    for _ in range(2000):
        need = random.uniform(MIB, GIB)
        requested, retry, cap, other = (random.choice([None, random.uniform(MIB, GIB)]) for _ in range(4))
        granted = max(requested or 0, retry or 0, other or 0)
        amount = amount_for(
            need, Unit(MIB), kept=False, requested=requested, retry=retry, cap=cap, granted=granted
        )
        attempts = [amount.at(attempt) * MIB for attempt in (1, 2, 3, 4)]
        assert attempts == sorted(attempts)
        assert attempts[0] > min(need, cap or need) - MIB
        assert attempts[1] > min(max(requested or 0, retry or 0), cap or GIB) - MIB
        if cap:
            assert attempts[-1] <= cap
        elif granted:
            assert attempts[-1] <= (granted if need <= granted else 1.25 * need) + 3 * MIB


def test_first_attempts_follow_each_engine_s_own_rules():
    failing = {"instances": 2, "measured": Measured(outcome=["succeeded", "failed"])}
    answers = [answered(sized("align"), sized("preseq", requested=Requested(4, 16 * GIB), **failing))]
    nextflow, snakemake = (exports.first_attempts(engine, answers) for engine in ("nextflow", "snakemake"))
    assert nextflow == {"align": Requested(2, 1000 * MIB, 1800), "preseq": Requested()}
    assert snakemake["align"] == Requested(2, 1299e6, 1800)


@pytest.mark.parametrize(
    ("engine", "fitting"),
    [
        ("Nextflow", ("nextflow",)),
        ("slurm", ("slurm",)),
        ("custom", BY_TASK),
        ("alibaba", ()),
        ("pegasus", ()),
    ],
)
def test_a_plan_is_offered_only_the_configs_of_its_engine(engine, fitting):
    assert exports.engines_for(Workflow(engine=engine, tasks=[Task("a")])) == fitting


def test_what_cannot_be_written_is_refused_with_its_cause():
    with pytest.raises(exports.ExportError, match="percentage of a machine"):
        config("slurm", sized("M1"), memory_unit="machine_percent")
    with pytest.raises(exports.ExportError, match="nextflow, snakemake, slurm"):
        config("pegasus", sized("align"))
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
