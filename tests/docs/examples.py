"""What becomes of each fenced block of the manual. A block is named by its page and some words of its own."""

# Run by test_the_examples_run.py. Each must succeed, and print something that matches its pattern.
RUN = {
    ("README.md", "tracehub login"): r"Logged in.*GiB-hours held.* wasted",
    ("CONTRIBUTING.md", "stopwatch"): r'"engine":"stopwatch".*"id":"boil".*"runtime_s":240',
    ("api.md", "tracehub login"): r"Upload done.*of your own runs",
    ("api.md", "summary = "): r"^(1 0|0 1) 0$",
    ("api.md", '"running"'): r"^transform \w+ \w+ \d{10}",
    ("api.md", "curl"): r'"status": ?"queued".*"next_tasks"',
    ("curation.md", "admin flags/"): r'"changed": ?1\b.*"standing": ?"suspended"',
    ("engines.md", "--dry-run"): r'"id":"RNASEQ:ALIGN".*"pseudonym_key_id".*Sent 1 workflow',
    ("engines.md", "trap "): r"Sent 1 workflow",
    ("engines.md", "Upload the trace"): r"Sent 1 workflow",
    ("native-format.md", "airflow"): r'"runtime_s":1265',
    ("sizing.md", "--input samplesheet.csv"): r"Runtime: .*withName: '\.\*:QUANTIFY'",
    ("sizing.md", "tracehub report results"): r" wasted.*withName: 'RNASEQ:ALIGN'",
    ("sizing.md", "SACCT_FORMAT"): r"scaled to an input 4.0 times.*#SBATCH --time=\d",
    ("sizing.md", "exports.render"): r"withName: 'RNASEQ:ALIGN'.*\d GiB-hours wasted",
    ("reports.md", "--html"): r"core-hours held.*\nALIGN +cores",
    ("reports.md", "year.txt"): r"^1 job.*8 core-hours held, 6 used",
    ("reports.md", "--fail-on-regression"): r"core-hours held.*Sent 1 workflow",
    ("spark.md", "--as spark"): r"GiB-hours held.*Executor memory: +12 GiB",
    ("spark.md", "executors=16"): r"Executors: +8 \(these stages need fewer",
    ("workflows.md", "client.histories"): r" \d+ \d+ GiB-hours unused",
    ("watching.md", "tracehub watch"): r"Nextflow run.*2 instances done",
    ("watching.md", "Watcher("): r"^(running|succeeded) \w+",
    ("planning.md", "tracehub estimate"): r"Runtime: .*Limited by: cores.*Core-hours",
    ("planning.md", "tracehub cost"): r"Take \d+ x \S+, the cheapest that is 90% sure to finish within 3d",
    ("planning.md", "client.cost"): r"^Take \d+ x general",
    ("teams.md", "tracehub login"): r"in the workspace .*Upload done",
    ("teams.md", "traces withdraw"): r"rnaseq +succeeded.*Withdrew",
}

_SNAKEMAKE = (
    "tests/engines/test_snakemake_round_trip.py::test_the_recipes_measure_every_rule_and_upload_the_run"
)
_AIRFLOW = "tests/airflow/test_a_real_airflow.py"
_BACKUP = "tests/operation/test_backups.py::test_a_busy_hub_moves_to_postgresql_and_back_with_all_that_it_had_accepted"
_PROCESSES = "tests/docs/test_the_names_exist.py::test_the_processes_are_those_that_serve_runs"

# Where a reason names a test or a script, that must exist.
NOT_RUN = {
    ("README.md", "make demo"): "runs this suite; .ci/check-wheel runs the demo",
    ("airflow.md", "ENABLED=True"): f"settings, as {_AIRFLOW} makes them",
    ("airflow.md", "low_queue"): f"settings, as {_AIRFLOW} makes them",
    (
        "airflow.md",
        "offset=",
    ): f"run by {_AIRFLOW}::test_the_manual_s_export_gives_the_runs_that_the_plugin_sent",
    ("airflow.md", "plan.json"): f"needs Airflow; its commands are run by {_AIRFLOW}",
    ("architecture.md", "server → "): "a diagram",
    ("estimates.md", "matching runs → "): "a diagram",
    ("sizing.md", "what was recorded → "): "a diagram",
    ("argo.md", "argo get"): "needs a cluster; tests/argo/test_the_patch.py runs its kubectl line",
    ("engines.md", "-with-trace"): "needs Nextflow",
    ("engines.md", "sacct "): "needs Slurm",
    ("engines.md", "for each in"): f"run by {_SNAKEMAKE}",
    ("engines.md", "onsuccess"): f"run by {_SNAKEMAKE}",
    ("engines.md", "onComplete"): "run by tests/engines/test_nextflow_recipe.py",
    ("engines.md", "make engines"): "overwrites the demo's traces; tests/engines runs the same two programs",
    ("spark.md", "spark.eventLog.dir"): "settings, as tests/engines/test_spark_round_trip.py makes them",
    ("spark.md", "The heap peaked"): "a sample of output",
    ("models.md", '"gathers"'): "one line of a larger expression",
    ("reports.md", "1,500 jobs"): "a sample of output",
    ("watching.md", "1h 57m left"): "a sample of output",
    ("planning.md", "Limited by"): "a sample of output",
    ("native-format.md", "runs.jsonl, line"): "a sample of output",
    (
        "operation.md",
        "pip install",
    ): "installs and starts a hub, as .ci/check-wheel and tests/running_hub.py do",
    ("operation.md", "--detach --wait"): "needs Docker",
    ("operation.md", "exec -T web"): "needs Docker",
    ("operation.md", "python -m gunicorn"): f"never ends; checked by {_PROCESSES}",
    ("operation.md", "TRACEHUB_KEYS_FILE"): f"never ends; checked by {_PROCESSES}",
    ("operation.md", "createdb"): f"needs a second hub; its commands are run by {_BACKUP}",
    ("operation.md", "TRACEHUB_DATA_DIR=new"): f"needs a second hub; its commands are run by {_BACKUP}",
    ("operation.md", '"request_id"'): "a sample of output",
}
