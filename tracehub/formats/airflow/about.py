from tracehub.formats.about import About, Lookalike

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
        Lookalike(
            "an error from a REST API, such as Airflow's",
            "check the address and the token, and fetch it again",
            r'\A\s*\{\s*"detail"\s*:',
            json=True,
        ),
        Lookalike(
            "the Airflow command's plain output", "run the command with `-o json`", r"^dag_id +\w+ +\w+"
        ),
        Lookalike(
            "other JSON of Airflow's",
            "give the REST API's task instances, runs and tasks, with all their fields",
            r'"(?:dag_id|task_instances|dag_runs)"\s*:',
            json=True,
        ),
    ],
)
