"""`python -m tracehub.client.airflow FILE`, in Airflow's environment: the plans of the DAGs in a file."""

import logging
import sys
from contextlib import redirect_stdout

import msgspec

from tracehub.client.airflow.nodes import nodes_of
from tracehub.formats.airflow.run import as_plan

if len(sys.argv) != 2:
    sys.exit(f"usage: python -m {__package__} DAG_FILE > plan.json")
logging.disable(logging.INFO)
# Airflow logs to standard output, and DAG files print there.
with redirect_stdout(sys.stderr):
    from airflow.dag_processing.dagbag import DagBag

    bag = DagBag(sys.argv[1])
if bag.import_errors or not bag.dags:
    sys.exit("\n".join(bag.import_errors.values()) or f"{sys.argv[1]}: there is no DAG in it")
for dag_id, dag in bag.dags.items():
    print(msgspec.json.encode(as_plan(dag_id, nodes_of(dag))).decode())
