"""The Python client. Whatever it sends has been anonymized on this machine."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote
from uuid import UUID

import httpx
import msgspec

from tracehub.client.connection import Connection
from tracehub.client.costs import Machines, cost_request
from tracehub.client.credentials import find_login, read_key
from tracehub.client.errors import ClientError
from tracehub.client.estimates import Answer, Asker
from tracehub.client.input_sizes import Paths, measure_input
from tracehub.client.journal import Journal
from tracehub.client.last_key import LastKey
from tracehub.client.reading import Input, Inputs, Reading
from tracehub.client.replies import Page, Refresh, Workspace, WorkspaceKey
from tracehub.client.streaming import OnProgress
from tracehub.client.uploads import Uploader, UploadSummary, anonymized_lines
from tracehub.client.what_if import what_if
from tracehub.exports.history import History, HistoryConfig, HistorySummary, with_names
from tracehub.workflow.by_name import KnownWorkflow, WorkflowEstimate, WorkflowRequest
from tracehub.workflow.cost import CostComparison
from tracehub.workflow.estimate import Estimate, Refusal
from tracehub.workflow.pseudonyms import Pseudonymizer
from tracehub.workflow.request import with_changes
from tracehub.workflow.runs_at_hand import with_itself
from tracehub.workflow.types import Metadata, MetadataValue, Workflow

PATIENCE_S = 120


class Client:
    """Talks to one hub. Every failure of the hub or the network is a `ClientError`.

    `url` and `token` default to TRACEHUB_URL and TRACEHUB_TOKEN, then to the saved login. A request is
    retried for `patience_s` seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        key_file: str | os.PathLike[str] | None = None,
        patience_s: float = PATIENCE_S,
        on_progress: OnProgress = lambda *_: None,
    ) -> None:
        self.login = find_login(url, token)
        self._own_key = read_key(key_file)
        self._connection = Connection(self.login, patience_s, on_progress)
        self._on_progress = on_progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    @cached_property
    def pseudonymizer(self) -> Pseudonymizer:
        if self._own_key:
            return Pseudonymizer(self._own_key)
        reply = self._connection.request("GET", "workspace/key/", WorkspaceKey)
        return Pseudonymizer(bytes.fromhex(reply.pseudonym_key))

    def workspace(self) -> Workspace:
        return self._connection.request("GET", "workspace/", Workspace)

    def share_names(self, share: bool) -> Workspace:
        """For the workspace's owner: whether every upload shares its tools' and public pipelines' names."""
        body = msgspec.json.encode({"share_names": share})
        return self._connection.request("PATCH", "workspace/", Workspace, body=body)

    @property
    def has_own_key(self) -> bool:
        return bool(self._own_key)

    def names_by_default(self) -> bool:
        """Whoever keeps a key from the operator does not let the hub decide what leaves the machine."""
        return not self.has_own_key and bool(self.workspace().share_names)

    def upload(
        self,
        inputs: Inputs | Reading,
        *,
        private: bool = False,
        tool_names: bool | None = None,
        task_names: bool = False,
        restore: bool = False,
        new_key: bool = False,
        wait: bool = False,
    ) -> UploadSummary:
        """Sends every valid workflow, and counts the others. An interrupted upload of files resumes.

        `tool_names` is by default what the workspace has chosen.
        """
        reading = Reading.of(inputs)
        if tool_names is None:
            tool_names = self.names_by_default()
        options = {
            "visibility": "private" if private else "shared",
            "tool_names": str(tool_names).lower(),
            "task_names": str(task_names).lower(),
        }
        options |= {name: "true" for name, given in (("restore", restore), ("new_key", new_key)) if given}
        last_key = LastKey(self.login)
        if not new_key:
            last_key.require(self.pseudonymizer.key_id)
        name = repr((self.login.url, self.login.token, options, reading.paths)) if reading.paths else None
        lines = anonymized_lines(reading, self.pseudonymizer, tool_names=tool_names, task_names=task_names)
        summary = Uploader(self._connection, options, Journal(name), self._on_progress).run(lines, wait=wait)
        if summary.sent and summary.status != "failed":
            last_key.record(self.pseudonymizer.key_id)
        summary.rejected += reading.rejected
        summary.problems = reading.problems + summary.problems
        return summary

    def estimate(
        self,
        plan: Input | Reading,
        *,
        samples: int | None = None,
        cores: int | None = None,
        memory: float | str | None = None,
        tool_names: bool = False,
        use_outcomes: bool = False,
    ) -> Estimate:
        """The estimate of one plan, under its own task names.

        `samples`, and the whole cluster's `cores` and `memory`, describe the next run.
        With `use_outcomes`, a plan that is a finished run counts as one of your own, without being stored.
        """
        workflow = with_changes(Reading.of(plan).only_workflow(), what_if(samples, cores, memory))
        return self.asker(tool_names).ask_one(with_itself(workflow) if use_outcomes else workflow)

    def estimate_workflow(
        self,
        name: str,
        *,
        inputs: Paths | None = None,
        samples: int | None = None,
        cores: int | None = None,
        memory: float | str | None = None,
        metadata: Metadata | None = None,
    ) -> WorkflowEstimate:
        """The estimate of a workflow's next run, with a plan from its stored runs.

        `inputs` are files, folders or a sample sheet, of which only the count and size are sent.
        """
        size = {} if inputs is None else measure_input(inputs)
        described = size | what_if(samples, cores, memory) | (metadata or {}) | {"workflow": name}
        body = msgspec.json.encode(WorkflowRequest(described))
        return self._connection.request("POST", "workflow-estimates/", WorkflowEstimate, body=body)

    def workflows(self) -> list[KnownWorkflow]:
        """Those that `estimate_workflow` knows."""
        return self._connection.request("GET", "workflows/", dict[str, list[KnownWorkflow]])["results"]

    def histories(self, **filters: str) -> Iterator[HistorySummary]:
        """The workspace's workflows, the last run first. The filters are `workflow`, `engine`, `trace` and `sort`."""
        return (msgspec.convert(each, HistorySummary) for each in self._pages("workflow-histories/", filters))

    def history(self, workflow: str | UUID, *, page: int = 1, names_from: Inputs | None = None) -> History:
        """One workflow's runs, 50 to a page. `workflow` is its id or its name.

        `names_from` are files of any of its runs. Their task names replace the pseudonyms, and are not sent.
        """
        history = self._connection.request(
            "GET", self._history_route(workflow), History, query={"page": page}
        )
        runs = () if names_from is None else Reading.of(names_from).workflows()
        return with_names(
            history, {self.pseudonymizer.task_id(task.id): task.id for run in runs for task in run.tasks}
        )

    def history_config(self, workflow: str | UUID, *, engine: str | None = None) -> HistoryConfig:
        """Today's config, where the hub keeps the real task names."""
        route = f"{self._history_route(workflow)}config/"
        return self._connection.request(
            "GET", route, HistoryConfig, query={"engine": engine} if engine else {}
        )

    def notices(self) -> Iterator[dict[str, Any]]:
        """Newest first. The `action` of one about runs that were worse than their history is `regressed`."""
        return self._pages("notices/", {})

    def _history_route(self, workflow: str | UUID) -> str:
        with suppress(ValueError):
            return f"workflow-histories/{UUID(str(workflow))}/"
        found = list(self.histories(workflow=str(workflow))) if str(workflow).strip() else []
        if len(found) != 1:
            count = "several workflows" if found else "no workflow"
            raise ClientError(f"Your workspace has {count} called {workflow!r}. Give an id from histories().")
        return f"workflow-histories/{found[0].id}/"

    def estimates(
        self, inputs: Inputs | Reading, *, tool_names: bool = False, use_outcomes: bool = False
    ) -> Iterator[Estimate | Refusal]:
        """One result for each workflow, in input order."""
        answers = self.answers(inputs, tool_names=tool_names, use_outcomes=use_outcomes)
        return (answer.estimate for answer in answers)

    def answers(
        self, inputs: Inputs | Reading, *, tool_names: bool = False, use_outcomes: bool = False
    ) -> Iterator[Answer]:
        """As `estimates`, each beside the workflow that it is about."""
        return self.asker(tool_names).ask(
            with_itself(item) if use_outcomes and isinstance(item, Workflow) else item
            for item in Reading.of(inputs)
        )

    def cost(
        self,
        plan: Input | Reading | None,
        machines: Machines,
        *,
        name: str | None = None,
        deadline: float | str | None = None,
        samples: int | None = None,
        cores: int | None = None,
        memory: float | str | None = None,
        as_recommended: bool = False,
        tool_names: bool = False,
        use_outcomes: bool = False,
    ) -> CostComparison:
        """The plan's runtime and cost on each choice of `machines`: a table's path, or its rows.

        With no plan, the stored runs of the workflow of this `name` supply one.
        `deadline` is seconds, or a duration with its unit. `cores` and `memory` are the most that the run may hold.
        """
        given = Workflow(tasks=[]) if plan is None else Reading.of(plan).only_workflow()
        workflow = with_changes(given, what_if(samples) | ({"workflow": name} if name else {}))
        request = cost_request(
            with_itself(workflow) if use_outcomes else workflow,
            machines,
            deadline,
            cores,
            memory,
            as_recommended=as_recommended,
        )
        return self.asker(tool_names).ask_costs(request)

    def asker(self, tool_names: bool) -> Asker:
        """For plans that have been read and checked already."""
        return Asker(self._connection, self.pseudonymizer, tool_names=tool_names)

    def refresh(self, *, wait: bool = False) -> Refresh:
        """Staff only: has the hub train and publish a snapshot."""
        refresh = self._connection.request("POST", "refreshes/", Refresh)
        if not wait:
            return refresh
        return self._connection.wait(
            f"refreshes/{refresh.id}/",
            Refresh,
            lambda running: self._on_progress(running.stage or running.status, running.progress, 1),
        )

    def traces(self, **filters: str | int | bool) -> Iterator[dict[str, Any]]:
        """The traces that the token may see, filtered as `GET /api/v1/traces/` allows."""
        return self._pages("traces/", filters)

    def trace(self, trace_id: str) -> dict[str, Any]:
        return self._connection.request("GET", _trace_route(trace_id), dict[str, Any])

    def change_trace(
        self,
        trace_id: str,
        *,
        metadata: Mapping[str, MetadataValue | None] | None = None,
        visibility: str | None = None,
        tool_names: bool | None = None,
    ) -> dict[str, Any]:
        """`metadata` sets its keys, or removes those that are `None`. The other keys stay.

        `tool_names=False` takes back the names of the tools and of the public pipeline.
        """
        changes = {"metadata": metadata, "visibility": visibility, "tool_names": tool_names}
        body = msgspec.json.encode({name: value for name, value in changes.items() if value is not None})
        return self._connection.request("PATCH", _trace_route(trace_id), dict[str, Any], body=body)

    def withdraw(self, trace_id: str) -> None:
        self._connection.request("DELETE", _trace_route(trace_id), type(None))

    def clusters(self) -> Iterator[dict[str, Any]]:
        return self._pages("clusters/", {})

    def models(self) -> Iterator[dict[str, Any]]:
        return self._pages("models/", {})

    def _pages(self, route: str, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
        while True:
            page = self._connection.request("GET", route, Page, query=query)
            yield from page.results
            if page.next is None:
                return
            # Behind a proxy the link can name another host, to which the token must not go.
            query = dict(httpx.URL(page.next).params)


def _trace_route(trace_id: str) -> str:
    if not trace_id.strip("."):
        raise ClientError(f"{trace_id!r} is not a trace's id")
    return f"traces/{quote(trace_id, safe='')}/"
