"""Which list of tasks is that of a run's DAG. The REST API's list does not name its DAG."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from tracehub.formats.airflow.run import TaskDefinition
from tracehub.formats.files import File

_VERSIONS = 20  # of one DAG, that are tried


@dataclass(eq=False)
class Definition:
    file: File
    nodes: dict[str, TaskDefinition]
    dag_id: str | None = None


class Definitions:
    """A list is of the DAG whose files alone lie beside it, or else of any DAG with just its tasks."""

    def __init__(
        self, found: list[Definition], dags_by_folder: Mapping[str, set[str]], dags: set[str]
    ) -> None:
        self._all, self._dags = found, dags
        self._by_dag: dict[str | None, list[Definition]] = defaultdict(list)
        self._by_names: dict[frozenset[str], list[Definition]] = defaultdict(list)
        self._used: set[frozenset[str]] = set()
        # Where a DAG has both, the REST API's list comes first: it has the timeouts.
        for each in sorted(found, key=lambda each: each.dag_id is not None):
            beside = dags_by_folder.get(each.file.folder, set())
            if not each.dag_id and len(beside) == 1:
                (each.dag_id,) = beside
            self._by_dag[each.dag_id].append(each)
            if not each.dag_id:
                self._by_names[frozenset(each.nodes)].append(each)

    def nodes_for(self, dag_id: str, names: frozenset[str]) -> dict[str, TaskDefinition] | None:
        """A DAG may have gained tasks since the run. One that has lost any has other edges."""
        candidates = self._by_dag[dag_id][:_VERSIONS] or self._by_names[names][:_VERSIONS]
        if not candidates and len(self._dags) == 1:
            candidates = self._by_dag[None][:_VERSIONS]
        fitting = [
            each for each in candidates if len(each.nodes) <= 2 * len(names) and names <= each.nodes.keys()
        ]
        if not fitting:
            return None
        best = min(fitting, key=lambda each: len(each.nodes))
        self._used.add(frozenset(best.nodes))
        rivals = [each for each in fitting if each.nodes.keys() == best.nodes.keys()]
        return best.nodes if all(_edges(each) == _edges(best) for each in rivals) else None

    def plans(self) -> list[Definition]:
        """Those of DAGs of which no run was given."""
        return [
            each
            for each in self._all
            if (each.dag_id not in self._dags if each.dag_id else frozenset(each.nodes) not in self._used)
        ]


def _edges(definition: Definition) -> dict[str, set[str]]:
    return {name: set(node.children) for name, node in definition.nodes.items()}
