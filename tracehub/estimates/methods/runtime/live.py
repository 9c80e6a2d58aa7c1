"""What the runs that match a plan right now say about its runtime."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from math import inf

import numpy as np

from tracehub.estimates.methods.inputs import PastRun, Query
from tracehub.estimates.methods.runtime.beliefs import Belief, combine, of_accounts, of_repeats
from tracehub.estimates.methods.runtime.scaling import Scaling, configurations
from tracehub.estimates.methods.runtime.settings import Settings, freeze, plan_sizes, task_inputs

_MOST_UNPACKED = 60
_MOST_ACCOUNTS = 24
_HALF_LIFE = 100  # runs
_ENOUGH_REPEATS = 5
# With this many own runs, or accounts that share the plan, nobody else can move the median by a tenth.
_QUORUM = 3
# The share by which other evidence may move the median of one, two, and more runs.
_LEEWAY = (0.09, 0.06, 0.04)
_LEEWAY_OF_ACCOUNTS = 0.015


class _History:
    """One account's matching runs, newest first."""

    def __init__(self, runs: Sequence[PastRun], query: Query, with_inputs: bool) -> None:
        sizes = {query.fingerprint.plan: plan_sizes(query.workflow)}
        if with_inputs:
            runs = runs[:_MOST_UNPACKED]
        known: dict[object, int] = {}
        positions: dict[Settings, int] = {}
        groups, kept = [], []
        for run in runs:
            if run.fingerprint not in sizes:
                if len(sizes) > _MOST_UNPACKED:
                    continue
                sizes[run.fingerprint] = plan_sizes(run.graph.workflow)
            read = task_inputs(run.graph.workflow, run.metadata) if with_inputs else {}
            identity = (run.fingerprint, *run.metadata.items(), *read.items())
            if (group := known.get(identity)) is None:
                settings = freeze(run.metadata, sizes[run.fingerprint], read)
                group = known[identity] = positions.setdefault(settings, len(positions))
            groups.append(group)
            kept.append(run.runtime_s)
        self._settings = list(positions)
        self._groups = np.array(groups)
        self._levels = np.log1p(np.array(kept, float))
        self._half_life = inf if runs[0].started_at is None else _HALF_LIFE

    def __len__(self) -> int:
        return len(self._levels)

    @cached_property
    def _scaling(self) -> Scaling:
        return Scaling(configurations(self._settings, self._groups, self._levels, np.ones(len(self))))

    def expect(self, settings: Settings) -> tuple[Belief, bool]:
        """The belief, and whether it rests on runs with these very settings."""
        same = self._levels
        if self._settings != [settings] and (telling := self._scaling.telling(settings)):
            wanted = dict(telling).items()
            matching = [group for group, each in enumerate(self._scaling.settings) if wanted <= each.items()]
            same = same[np.isin(self._groups, matching)]
            if len(same) < min(_ENOUGH_REPEATS, len(self)):
                return self._scaling.expect(settings), False
        return of_repeats(same, 0.5 ** (np.arange(len(same)) / self._half_life)), True


class LiveRuns:
    """The evidence of one query, or of several with the same fingerprint and evidence."""

    def __init__(self, query: Query, with_inputs: bool) -> None:
        own = [run for run in query.evidence.own if run.runtime_s is not None]
        by_account = defaultdict(list)
        for run in query.evidence.shared:
            if run.runtime_s is not None:
                by_account[run.account].append(run)
        self._own = _History(own, query, with_inputs) if own else None
        self._shared = [
            _History(runs, query, with_inputs) for runs in list(by_account.values())[:_MOST_ACCOUNTS]
        ]
        self.own_runs = len(own)
        self.shared_runs = sum(map(len, self._shared))

    def refine(self, learned: Belief | None, settings: Settings) -> Belief | None:
        """The workspace's own runs count first, then others' runs of the plan, then the snapshot."""
        belief = learned
        if self._shared:
            beliefs, repeated = zip(*[history.expect(settings) for history in self._shared], strict=True)
            if len(beliefs) >= _QUORUM:
                belief = combine(of_accounts(beliefs), belief, _LEEWAY_OF_ACCOUNTS)
            elif any(repeated):
                belief = combine(of_accounts(beliefs), belief, _leeway(self.shared_runs))
            else:
                belief = combine(of_accounts(beliefs), belief)
        if self._own:
            own, repeats = self._own.expect(settings)
            stretched = 0 if repeats or self.own_runs >= _QUORUM else 2 * own.doubt
            belief = combine(own, belief, _leeway(self.own_runs) + stretched)
        return belief


def _leeway(runs: int) -> float:
    return _LEEWAY[min(runs, _QUORUM) - 1]
