from tracehub.formats.about import About, Lookalike

ABOUT = About(
    "Spark",
    records="Event logs",
    lookalikes=[
        Lookalike(*each, json=True)
        for each in [
            ("a Databricks job", "give the cluster's Spark event log", r'"(?:task_key|run_page_url)"\s*:'),
            (
                "an answer of Spark's History Server",
                "give the event log, which it serves as a zip",
                r'"(?:sparkUser|stageIds?|appSparkVersion)"\s*:',
            ),
            (
                "Spark's events in an array",
                "give the log as Spark wrote it, one event a line",
                r'"Event"\s*:\s*"Spark',
            ),
        ]
    ],
    compression="set spark.eventLog.compression.codec=zstd",
    large_files="event|app(lication)?[-_]|local-|spark",
)
