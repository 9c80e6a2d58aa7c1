"""The machines to compare for a plan, and its deadline."""

import io
from typing import Any

from django import forms

from frontend.forms.fields import TimeField
from frontend.forms.metadata import sentence
from frontend.forms.scenario import ScenarioForm
from tracehub.core.bodies import ReceivedFile
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.machines import MAX_TABLE_BYTES, as_table, read_machines
from tracehub.formats.sources import Source
from tracehub.workflow.cost import CostRequest, Machine, check_machines
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.request import as_request
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import format_bytes

_EXAMPLE = "machine_type,price_per_hour,cores,memory\nmy-node,1.50,32,128 GB"


class CostForm(ScenarioForm):
    machines = forms.CharField(
        label="Machines and prices",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 7, "placeholder": _EXAMPLE, "spellcheck": "false", "wrap": "off"}),
        help_text="Type or paste a table of machine_type, price_per_hour (of one machine) and, if you have them, "
        "machine_count, cores and memory.",
    )
    table = forms.FileField(label="Or choose the table's file", required=False)
    deadline = TimeField(label="Deadline", example="such as 8h or 3d")
    as_recommended = forms.BooleanField(
        label="With the recommended requests", required=False, help_text="As with the Estimate page's config."
    )

    def __init__(self, data: Any, plan: Workflow, file: ReceivedFile | None = None) -> None:
        super().__init__(data, plan)
        self._file = file
        for name, label in (("cluster_cores", "Most cores"), ("cluster_memory", "Most memory")):
            self.fields[name].label = label
            self.fields[name].widget.attrs["placeholder"] = "no limit"

    def clean_machines(self) -> list[Machine]:
        content = (
            self._file.read(MAX_TABLE_BYTES + 1) if self._file else self.cleaned_data["machines"].encode()
        )
        if len(content) > MAX_TABLE_BYTES:
            raise forms.ValidationError(f"The table is over the limit of {format_bytes(MAX_TABLE_BYTES)}.")
        if not self._file and not content.strip():
            return []
        try:
            machines = read_machines(Source("machines", lambda: io.BytesIO(content)))
        except UnreadableFile as fault:
            raise forms.ValidationError(
                f"{(fault.place or 'the table').capitalize()}: {fault.cause}."
            ) from None
        if self._file:  # a browser sends a file once, so the text carries it on
            self.data = {**self.data, "machines": as_table(machines)}
        return machines

    def clean_deadline(self) -> float | None:
        if self.cleaned_data["deadline"] == 0:
            raise forms.ValidationError("This must be more than 0.")
        return self.cleaned_data["deadline"]

    def clean(self) -> None:
        given = self.cleaned_data
        try:
            check_machines(
                given.get("machines", []),
                given.get("cluster_cores"),
                given.get("cluster_memory"),
                len(self.plan.tasks),
            )
        except InvalidWorkflow as fault:
            self.add_error("machines", sentence(fault.cause))
        super().clean()

    @property
    def request(self) -> CostRequest | None:
        """`None` until there is a table, and every field can be read."""
        if not self.is_valid() or not (given := self.cleaned_data)["machines"]:
            return None
        return CostRequest(
            as_request(self.applied_to(self.plan)),
            given["machines"],
            given["deadline"],
            given["cluster_cores"],
            given["cluster_memory"],
            given["as_recommended"],
        )
