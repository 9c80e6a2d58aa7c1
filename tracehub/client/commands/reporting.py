"""`report`."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct

from tracehub.client.client import Client
from tracehub.client.commands.display import print_json, with_progress
from tracehub.client.commands.files import conclude
from tracehub.client.commands.messages import say
from tracehub.client.commands.report_tables import GROUPS_SHOWN, TASKS_SHOWN, print_report, print_summary
from tracehub.client.commands.run_reports import FEW_RUNS, Run, compare, reports
from tracehub.client.errors import ClientError, NotLoggedIn
from tracehub.client.estimates import Asker
from tracehub.client.reading import Reading
from tracehub.client.summarizing import summarize
from tracehub.exports import report_page, spreadsheet, wording
from tracehub.exports.report import Report
from tracehub.exports.summary import Comparison, Grouping, Summary, as_document
from tracehub.exports.wording import counted
from tracehub.workflow.units import parse_duration

_ON_A_PAGE = 25
_STANDARD_OUTPUT = Path("-")


class Choices(Struct, kw_only=True):
    by: Grouping | None
    since: str | None
    top: int | None  # 0 for all
    all_tasks: bool
    fail_on_regression: bool
    offline: bool
    html: Path | None
    as_json: bool
    as_csv: bool
    tool_names: bool
    key_file: Path | None

    @property
    def is_for_scripts(self) -> bool:
        return self.as_json or self.as_csv

    def rows(self, default: int | None) -> int | None:
        return default if self.top is None else self.top or None


def report(reading: Reading, choices: Choices) -> bool:
    """Whether a run was clearly worse than its history."""
    _check_page_file(choices.html)
    runs: Iterator[Run] = reading.owned_workflows()
    if choices.since is not None:
        runs = _started_since(runs, _moment(choices.since))
    runs = with_progress(runs, "Reporting", beside_output=choices.all_tasks or choices.is_for_scripts)
    first = list(islice(runs, FEW_RUNS + 1))
    runs, is_few = chain(first, runs), len(first) <= FEW_RUNS
    is_summary = _is_summary(choices, len(first))
    last_report: list[Report] = []
    comparison = None
    with ExitStack() as cleanup:
        # A summary of many runs is made from the files alone, so a year of a centre's jobs never leaves the machine.
        needs_hub = bool(first) and (choices.fail_on_regression or is_few or not is_summary)
        asker = _asker(choices, cleanup) if needs_hub else None
        if asker or not is_summary:
            comparison = Comparison()
            given = [trace for trace, _ in first] if is_few else []
            made = reports(runs, given, asker, reading, advise=not is_summary)
            show = (lambda _: None) if is_summary else _printer(choices)
            runs = _passing(made, comparison, show, last_report)
        top = choices.rows(None if choices.is_for_scripts and is_summary else GROUPS_SHOWN)
        by = choices.by or _usual_grouping(first)
        summary = summarize(runs, by, top=top, by_day=choices.html is not None)
    summary.comparison = comparison if asker else None
    summary.rejected = reading.rejected
    if is_summary and (first or (reading.valid and choices.is_for_scripts)):
        _print_summary(summary, choices)
    if choices.html and first:
        is_one = len(first) == 1 and not is_summary
        tasks = choices.rows(None if choices.all_tasks else _ON_A_PAGE)
        page = (
            report_page.of_run(last_report[0], first[0][0], tasks) if is_one else report_page.of_runs(summary)
        )
        _write_page(page, choices.html)
    conclude(reading)
    return choices.fail_on_regression and _verdict(summary.comparison or Comparison())


def _is_summary(choices: Choices, count: int) -> bool:
    if choices.is_for_scripts:
        return choices.by is not None or choices.top is not None
    return choices.by is not None or (count > 1 and not choices.all_tasks)


def _usual_grouping(first: list[Run]) -> Grouping:
    """By task where the runs are of one pipeline, which would be a single row."""
    names = [{task.id for task in trace.tasks} for trace, _ in first]
    largest = max(names, key=len, default=set())
    is_one_pipeline = len(largest) > 1 and all(
        each <= largest or len(each & largest) > len(largest) / 2 for each in names
    )
    is_numbered = all(name[-1].isdigit() for name in largest) and len(set(map(frozenset, names))) > 1
    return "task" if is_one_pipeline and not is_numbered else "workflow"


def _asker(choices: Choices, cleanup: ExitStack) -> Asker | None:
    if choices.offline:
        return None
    try:
        return cleanup.enter_context(Client(key_file=choices.key_file)).asker(choices.tool_names)
    except NotLoggedIn as error:
        # A gate that cannot judge must not pass.
        if choices.fail_on_regression:
            raise ClientError(f"--fail-on-regression needs a hub to compare with: {error}") from None
        say("Note: no hub is known, so nothing is recommended or compared with history.")
        return None


def _passing(
    made: Iterable[tuple[Run, Report]],
    comparison: Comparison,
    show: Callable[[Report], None],
    last: list[Report],
) -> Iterator[Run]:
    for run, each in made:
        show(each)
        compare(comparison, run[0], each)
        last[:] = [each]
        yield run


def _printer(choices: Choices) -> Callable[[Report], None]:
    if choices.html == _STANDARD_OUTPUT:
        return lambda _: None
    if choices.as_json:
        return print_json
    if not choices.as_csv:
        return lambda each: print_report(each, choices.rows(None if choices.all_tasks else TASKS_SHOWN))
    said: set[str] = set()
    _write(spreadsheet.to_csv([]))

    def print_rows(each: Report) -> None:
        for warning in each.warnings:
            if warning not in said:
                say(f"Warning: {warning}")
        said.update(each.warnings)
        _write(spreadsheet.to_csv([each], header=False))

    return print_rows


def _print_summary(summary: Summary, choices: Choices) -> None:
    if summary.by in ("user", "account") and [group.name for group in summary.groups] == [None]:
        say(
            f"Note: these files name no {summary.by}. sacct does, with {summary.by.capitalize()} in its --format."
        )
    if choices.as_json:
        print_json(as_document(summary))
    elif choices.as_csv:
        _write(spreadsheet.summary_to_csv(summary))
    elif choices.html != _STANDARD_OUTPUT:
        print_summary(summary)


def _verdict(comparison: Comparison) -> bool:
    if comparison.worse:
        say(f"Regression: {wording.comparison_in_words(comparison, 'run')}.")
    elif not comparison.compared:
        say("Note: no finished run had a history at a like size, so no regression could be found.")
    return comparison.worse > 0


def _moment(since: str) -> float:
    try:
        return time.time() - parse_duration(since)
    except ValueError:
        try:
            moment = datetime.fromisoformat(since)
        except ValueError:
            raise ClientError(
                f"--since takes a span such as 30d or a date such as 2025-01-31, not {since!r}"
            ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _started_since(runs: Iterable[Run], moment: float) -> Iterator[Run]:
    undated, newest = 0, None
    for run in runs:
        if (start := run[0].start_time) is None:
            undated += run[0].has_outcome
            continue
        if newest is None or start > newest:
            newest = start
        if start >= moment:
            yield run
    if undated:
        say(f"Note: --since leaves out {counted(undated, 'run')} with no start time.")
    if newest is not None and newest < moment:
        say(
            f"Note: nothing started since {wording.day(moment)}. The last start was on {wording.day(newest)}."
        )


def _check_page_file(path: Path | None) -> None:
    """`--html trace.txt other.txt` must not cost a trace, nor `--html report.html` an engine's own report."""
    if path is None or path == _STANDARD_OUTPUT or not path.is_file():
        return
    with path.open("rb") as existing:
        start = existing.read(len(report_page.START))
    if start and start != report_page.START.encode():
        raise ClientError(f"{path} exists and is not a page that --html wrote: name another file")


def _write_page(page: str, path: Path) -> None:
    if path == _STANDARD_OUTPUT:
        _write(page)
    else:
        path.write_text(page, encoding="utf-8")
        say(f"Wrote {path}")


def _write(text: str) -> None:
    sys.stdout.buffer.write(text.encode())
