from tracehub.formats.about import About, Lookalike

_AS_JSON = "run the command with `-o json`"

ABOUT = About(
    "Airflow",
    records="The REST API's task instances, runs and tasks",
    plan="an Airflow DAG's list of tasks",
    lookalikes=[
        Lookalike(
            "an Airflow DAG's source",
            "TraceHub runs no such code. Where Airflow is installed, `python -m tracehub.client.airflow FILE` "
            "prints its plan",
            r"^(?:from|import) airflow\b",
        ),
        Lookalike("the Airflow command's output in YAML", _AS_JSON, r"^- dag_id: "),
        Lookalike("the Airflow command's plain output", _AS_JSON, r"^dag_id +\w+ +\w+"),
        Lookalike(
            "other JSON of Airflow's",
            "give the REST API's task instances, runs and tasks, with all their fields",
            r'"(?:dag_id|task_instances|dag_runs)"\s*:',
            json=True,
        ),
    ],
)
