from tracehub.formats.about import About, Lookalike

_ADVICE = "give the run's trace (-with-trace) or report (-with-report)"

ABOUT = About(
    "Nextflow",
    records="The `pipeline_info` folder, or a trace or report with its DAG file",
    plan="Nextflow's DAG file",
    lookalikes=[
        Lookalike("the list of runs by `nextflow log`", _ADVICE, r"^TIMESTAMP\s+DURATION\s+RUN NAME"),
        Lookalike("Nextflow's own log", _ADVICE, r"\] (?:DEBUG|INFO ) nextflow\.|N E X T F L O W"),
        Lookalike(
            "a Nextflow trace with no header, as `nextflow log -f` prints it",
            f"put the fields' names on a first line, or {_ADVICE}",
            r"\A(?:.*\t)?(?:COMPLETED|CACHED|FAILED|ABORTED)(?:\t|\r?$)",
            r"\A.*\t",
        ),
        Lookalike("an event of Nextflow's weblog", _ADVICE, r'"runName"\s*:', r'"event"\s*:', json=True),
        Lookalike(
            "Seqera's summary of a run",
            "give its task list, workflow-tasks.json",
            r'"(?:runName|sessionId)"\s*:',
            json=True,
        ),
    ],
    large_files="trace|report",
    skipped_folders=["[0-9a-f]{2}/[0-9a-f]{30}"],  # a task's own
)
