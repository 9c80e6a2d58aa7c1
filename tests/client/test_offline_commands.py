import csv
import io
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.running_hub import TRACEHUB
from tracehub.client.commands.display import print_table


def test_convert_prints_real_names_and_reports_the_invalid_workflow(tracehub, write, runs, cyclic):
    first, second = runs(2)
    result = tracehub("convert", write([first, cyclic, second]))
    assert [record["run_id"] for record in result.records] == [first.run_id, second.run_id]
    assert result.records[0]["tasks"][0]["id"] == first.tasks[0].id
    assert all(part in result.stderr for part in ("cycle", "line 2", "run loop"))


def test_a_file_with_no_valid_workflow_fails(tracehub, write, cyclic):
    assert "no valid workflow" in tracehub("convert", write([cyclic]), exit_code=1).stderr


def test_a_missing_file_gives_one_message_after_the_rest_is_done(tracehub, write, runs, tmp_path):
    result = tracehub("convert", tmp_path / "gone.txt", write(runs(2)), exit_code=1)
    assert len(result.records) == 2
    (message,) = result.stderr.splitlines()
    assert "gone.txt" in message
    assert "No such file" in message


def test_a_foreign_file_in_a_folder_is_no_failure(tracehub, write, runs, tmp_path):
    write(runs(1))
    (tmp_path / "notes.txt").write_text("remember the milk")
    assert len(tracehub("convert", tmp_path).records) == 1


@pytest.mark.parametrize(
    ("text", "value"),
    [("4", 4), ("-0.5", -0.5), ("true", True), ('"1.10"', "1.10")]
    + [
        (text, text)
        for text in (
            "007",
            "3.10",
            "8e9",
            "12e4567",
            "nan",
            "Infinity",
            "1e999",
            "null",
            "[1]",
            "a=b",
            "c5.2xlarge",
            "",
        )
    ],
)
def test_metadata_is_a_number_only_where_it_reads_back_as_typed(tracehub, write, runs, text, value):
    found = tracehub("convert", write(runs(1)), "--meta", f"k={text}").records[0]["metadata"]["k"]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--meta", "machines"], "KEY=VALUE"),
        (["--meta", "input_bytes=large"], "a size like 8 GB"),
        (["--meta", "machine_count=2.5"], "whole number"),
        (["--max-cpus", "4"], "--as"),
        (["--as", "pegasus"], "nextflow, snakemake, slurm"),
        (["--as", "slurm", "--max-memory", "64"], "with a unit"),
    ],
)
def test_a_bad_option_is_explained_before_a_hub_is_needed(tracehub, write, runs, options, cause):
    assert cause in tracehub("estimate", write(runs(1)), *options, exit_code=1).stderr


def test_a_dry_run_with_no_hub_uses_a_key_of_its_own_each_time(tracehub, write, runs):
    path = write(runs(1))
    first, second = (tracehub("upload", path, "--dry-run") for _ in range(2))
    assert "throw-away key" in first.stderr
    assert first.records[0]["run_id"] != second.records[0]["run_id"]


def test_a_report_needs_no_hub_and_names_stay_text(tracehub, write):
    name = "=[bold]:smile:\u009b" + "x" * 120
    measured = {"runtime_s": [3600], "memory_peak": [2**30]}
    path = write([{"tasks": [{"id": name, "requested": {"memory": 4 * 2**30}, "measured": measured}]}])
    table = tracehub("report", path).stdout
    assert f"\n=[bold]:smile:\\x9b{'x' * 120}\n" in table
    assert "4 GiB-hours held, 1 used (25%), 3 wasted" in table
    assert tracehub("report", path, "--json").records[0]["wasted_gib_hours"] == 3
    (row,) = csv.DictReader(io.StringIO(tracehub("report", path, "--csv").stdout))
    assert (row["task"], row["wasted_gib_hours"]) == (f"'{name}", "3")


def test_an_input_size_may_have_a_unit_and_changes_nothing_that_was_measured(tracehub, write, runs):
    (run,) = runs(1)
    (found,) = tracehub("convert", write([run]), "--meta", "input_bytes=1.5 GB").records
    assert found["metadata"]["input_bytes"] == 1.5 * 2**30
    assert found["tasks"][0]["input_bytes"] == run.tasks[0].input_bytes


def test_the_command_tells_its_version(tracehub):
    assert tracehub("--version").stdout == f"{version('tracehub')}\n"


def test_a_closed_pipe_ends_the_command_quietly(write, runs):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([TRACEHUB, "convert", write(runs(3))], **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_name_that_the_terminal_cannot_spell_is_escaped(write, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert b"gr\\xfcn" in subprocess.check_output([TRACEHUB, "report", write([{"tasks": [{"id": "grün"}]}])])


def test_on_a_narrow_terminal_the_figures_go_below_a_long_name(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    print_table(["Task", "Memory"], [["x" * 55, "32 GiB"], ["短い", "1 GiB"]])
    assert capsys.readouterr().out.splitlines()[2:] == ["x" * 55, " " * 54 + "32 GiB", f"短い{'1 GiB':>56}"]


def python(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


def test_help_loads_no_heavy_library_and_no_command_loads_the_server():
    done = python(
        "import sys, pkgutil, importlib\n"
        "from tracehub.client import cli, commands\n"
        "cli.app(['--help'], standalone_mode=False)\n"
        "assert not {'httpx', 'rich', 'msgspec'} & set(sys.modules)\n"
        "for module in pkgutil.iter_modules(commands.__path__, 'tracehub.client.commands.'):\n"
        "    importlib.import_module(module.name)\n"
        "assert not {'django', 'torch', 'numpy'} & set(sys.modules)"
    )
    assert done.returncode == 0, done.stderr


def test_serve_names_the_extra_that_it_lacks():
    done = python(
        "import sys; sys.modules['django'] = None; from tracehub.client.cli import app; app(['serve'])"
    )
    assert done.returncode == 1
    assert "tracehub[server]" in done.stderr


def test_manage_passes_every_argument_on(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACEHUB_DATA_DIR", str(tmp_path))
    assert "--staff" in subprocess.check_output([TRACEHUB, "manage", "create_user", "--help"], text=True)
