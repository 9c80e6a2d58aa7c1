"""`cost`."""

from pathlib import Path

from tracehub.client.client import Client
from tracehub.client.commands.display import print_json, print_line, print_paragraph, print_table
from tracehub.client.commands.estimate_tables import run_title
from tracehub.client.commands.files import conclude
from tracehub.client.commands.messages import say
from tracehub.client.costs import cost_request
from tracehub.client.reading import Reading
from tracehub.exports import choose_plans
from tracehub.workflow.cost import Choice, CostComparison, format_chance, format_cost
from tracehub.workflow.runs_at_hand import RunsAtHand
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import UNKNOWN, format_duration


def chosen_plan(reading: Reading, *, plan_only: bool) -> Workflow:
    given = list(reading.workflows())
    conclude(reading)
    plan = RunsAtHand(() if plan_only else given).beside(choose_plans(given)[0])
    if len(given) > 1:
        say(
            f"Note: of {len(given):,} workflows, the fullest and newest is the plan: {run_title(plan.run_id)}."
        )
    return plan


def cost(
    plan: Workflow,
    machines: Path,
    key_file: Path | None,
    *,
    deadline: str | None,
    cores: int | None,
    memory: str | None,
    as_recommended: bool,
    tool_names: bool,
    as_json: bool,
) -> None:
    request = cost_request(plan, machines, deadline, cores, memory, as_recommended=as_recommended)
    with Client(key_file=key_file) as client:
        comparison = client.asker(tool_names).ask_costs(request)
    if not as_json:
        print_comparison(comparison)
        return
    for choice in comparison.choices:
        print_json(choice)
    for warning in comparison.warnings:
        say(f"Warning: {warning}")
    say(comparison.advice)


def print_comparison(comparison: CostComparison) -> None:
    notes = comparison.notes
    headers = [
        "",
        "Machine",
        "Count",
        "Runtime",
        "p10",
        "p90",
        "Cost",
        "Cost\nat p90",
        "Meets\ndeadline",
        "Notes",
    ]
    kept = [
        at
        for at, name in enumerate(headers)
        if (comparison.deadline_s or at != 8) and (notes or name != "Notes")
    ]
    rows = [_row(choice, notes) for choice in comparison.choices]
    print_table([headers[at] for at in kept], ([row[at] for at in kept] for row in rows), text_columns=2)
    print_line()
    for text, number in notes.items():
        print_paragraph(f"[{number}] ", text)
    for warning in comparison.warnings:
        print_paragraph("Warning: ", warning)
    print_paragraph("Basis: ", comparison.basis)
    print_line()
    print_paragraph("* " if comparison.recommended else "", comparison.advice)


def _row(choice: Choice, notes: dict[str, int]) -> list[str]:
    runtime = choice.runtime_s
    times = (
        [format_duration(each) for each in (runtime.p50, runtime.p10, runtime.p90)]
        if runtime
        else [UNKNOWN] * 3
    )
    return [
        "*" if choice.recommended else "",
        choice.machine_type,
        f"{choice.machine_count:,}",
        *(times if choice.fits else ["no fit", UNKNOWN, UNKNOWN]),
        format_cost(choice.cost),
        format_cost(choice.cost_range.p90 if choice.cost_range else None),
        format_chance(choice.meets_deadline if runtime else None),
        "".join(f"[{notes[text]}]" for text in choice.warnings),
    ]
