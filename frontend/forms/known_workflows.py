"""Choosing a workflow to ask about by name."""

from django import forms
from django.template.defaultfilters import pluralize

from frontend.forms.scenario import ScenarioForm
from tracehub.workflow.by_name import KnownWorkflow


class KnownWorkflowForm(forms.Form):
    """The estimate's own form reads what this one sends."""

    samples = ScenarioForm.base_fields["samples"]
    input_bytes = ScenarioForm.base_fields["input_bytes"]

    def __init__(self, known: list[KnownWorkflow]) -> None:
        super().__init__()
        self.fields["workflow"] = forms.ChoiceField(choices=[(each.name, _label(each)) for each in known])


def _label(known: KnownWorkflow) -> str:
    sources = ["your runs"] * bool(known.own_runs)
    sources += [f"shared by {known.accounts:,} account{pluralize(known.accounts)}"] * bool(known.accounts)
    return f"{known.name} ({known.engine}; {', and '.join(sources)})"
