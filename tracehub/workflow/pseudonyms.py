"""Keyed pseudonyms: the same name and key always give the same pseudonym, by every route."""

import re
from functools import lru_cache

import msgspec
from cryptography.hazmat.primitives import hashes, hmac
from msgspec.structs import replace

from tracehub.workflow.tools import stems
from tracehub.workflow.types import Metadata, Task, Workflow

KEY_BYTES = 32
_PSEUDONYM_BYTES = 10

PSEUDONYM = re.compile(rf"[0-9a-f]{{{2 * _PSEUDONYM_BYTES}}}")
is_pseudonym = PSEUDONYM.fullmatch

# Names that only number the tasks: Alibaba's `M1` and `J5_3_4`, `stage 0`, `task-3`, `t1`, `7`.
_is_positional = re.compile(
    r"(?:[a-z]|stage|task|step|job|node|id)?[ _.#-]?\d+(?:_(?:stg)?\d*)*"
    r"|task_[a-z0-9+/]{16,}={0,2}|mergetask",
    re.IGNORECASE,
).fullmatch


class Pseudonymizer:
    def __init__(self, key: bytes) -> None:
        self._keyed = hmac.HMAC(key, hashes.SHA256())
        self.key_id = self.pseudonym("key", "")
        self.task_id = lru_cache(maxsize=65_536)(lambda name: self.pseudonym("task", name))

    def pseudonym(self, kind: str, text: str | bytes) -> str:
        """`kind` keeps apart a task and a run of the same name."""
        keyed = self._keyed.copy()
        keyed.update(kind.encode() + b"\0" + (text.encode() if isinstance(text, str) else text))
        return keyed.finalize()[:_PSEUDONYM_BYTES].hex()

    def anonymize(
        self, workflow: Workflow, *, keep_tools: bool = False, keep_names: bool = False
    ) -> Workflow:
        """A checked workflow as it may be sent and stored, its tasks in the same order."""
        tasks = workflow.tasks
        if not keep_tools:
            tasks = [task if task.tool is None else replace(task, tool=None) for task in tasks]
        workflow = replace(
            workflow,
            tasks=tasks,
            engine=workflow.engine.lower(),
            started_at=workflow.start_time,
            pipeline=None,
            templates=None,
        )
        if workflow.pseudonym_key_id is not None:
            return workflow if keep_names else replace(workflow, task_names=None)
        return replace(
            workflow,
            run_id=workflow.run_id and self.pseudonym("run", workflow.run_id),
            job_key=workflow.job_key and self.pseudonym("job", workflow.job_key),
            pseudonym_key_id=self.key_id,
            positional_ids=workflow.positional_ids or all(_is_positional(task.id) for task in tasks),
            task_names={self.task_id(task.id): task.id for task in tasks} if keep_names else None,
            tasks=[self._anonymize_task(task) for task in tasks],
        )

    def tool_id(self, tool: str) -> str:
        """Lets a plan ask after a tool that others have named, without naming any itself."""
        return " ".join(map(self.stem_id, stems(tool)))

    def stem_id(self, stem: str) -> str:
        return self.pseudonym("tool", stem)

    def key_of_id(self, engine: str, run_id: str) -> str:
        return self.pseudonym("run key", f"{engine}\0{run_id}")

    def run_key(self, anonymized: Workflow) -> str:
        """What a run is known by within a workspace: its engine and id or, with no id, its content."""
        if anonymized.exported and anonymized.exported.run_key:
            return anonymized.exported.run_key
        if anonymized.run_id is not None:
            return self.key_of_id(anonymized.engine, anonymized.run_id)
        # Tools, names and the order of tasks vary with the route by which the same run arrives.
        # What 0.2.0 did not read is left out too, so that a run which it stored keeps its key.
        content = replace(
            anonymized,
            metadata=_identifying_metadata(anonymized),
            derived_keys=[],
            status_inferred=False,
            test_profile=False,
            job_key=None,
            executors=None,
            task_names=None,
            tasks=sorted(map(_identifying, anonymized.tasks), key=lambda task: task.id),
        )
        # Decoding spells every amount as a float, whichever reader made it.
        content = msgspec.msgpack.decode(msgspec.msgpack.encode(content), type=Workflow)
        return self.pseudonym("content", msgspec.json.encode(content, order="deterministic"))

    def _anonymize_task(self, task: Task) -> Task:
        measured = task.measured
        if measured and measured.execution_id:
            executions = [name and self.pseudonym("execution", name) for name in measured.execution_id]
            measured = replace(measured, execution_id=[execution or None for execution in executions])
        parents = list(map(self.task_id, task.parents))
        return replace(task, id=self.task_id(task.id), parents=parents, measured=measured)


def _identifying_metadata(workflow: Workflow) -> Metadata:
    if workflow.executors and "cluster_cores" in workflow.derived_keys:
        return {key: value for key, value in workflow.metadata.items() if key != "cluster_cores"}
    if workflow.engine not in ("nextflow", "snakemake"):
        return workflow.metadata
    newer = set(workflow.derived_keys) - {"memory_per_core"}
    return {key: value for key, value in workflow.metadata.items() if key not in newer}


def _identifying(task: Task) -> Task:
    requested, measured = task.requested, task.measured
    if requested and requested.gpus is not None:
        requested = replace(requested, gpus=None)
    if measured:
        measured = replace(measured, start_offset_s=None, read_bytes=None)
    parents = sorted(task.parents)
    return replace(task, tool=None, parents=parents, requested=requested, measured=measured, metrics=None)
