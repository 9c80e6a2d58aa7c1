"""One plan's runtime on many clusters, without the rest of an estimate."""

from typing import NamedTuple

from msgspec.structs import replace

from tracehub.estimates.methods.distribution import Distribution
from tracehub.estimates.methods.estimator import whole_runtime
from tracehub.estimates.methods.executors.runs import has_own_executors
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.outlook import outlook_for
from tracehub.estimates.methods.predictions import Predictor, RuntimePrediction
from tracehub.workflow.types import Metadata


class MachineRuntime(NamedTuple):
    distribution: Distribution | None
    is_scheduled: bool  # whether the cores and memory of the machines count
    used: frozenset[str]  # the metadata that it follows


class MachineRuntimes:
    """`query` has its evidence, and no metadata of machines. `prediction` is the models' about it."""

    def __init__(self, query: Query, predictor: Predictor | None, prediction: RuntimePrediction) -> None:
        self._query, self._predictor, self._prediction = query, predictor, prediction
        self._by_schedule = has_own_executors(query) or not (
            query.workflow.positional_ids and prediction.runtime_s
        )
        self.outlook = outlook_for(query, by_schedule=self._by_schedule)
        self.is_one_job = self.outlook.plan.is_one_job

    def on(self, machines: Metadata) -> MachineRuntime:
        plan = self._query
        workflow = replace(plan.workflow, metadata=plan.workflow.metadata | machines)
        query = Query(workflow, plan.evidence, original_metadata=plan.original_metadata)
        query.dag, query.fingerprint = plan.dag, plan.fingerprint
        outlook = outlook_for(query, by_schedule=self._by_schedule)
        runtime, used, time = outlook.runtime, outlook.used, outlook.forecasts[0].time
        if self.is_one_job and self._by_schedule and time and time.distribution:
            return MachineRuntime(time.distribution, False, used)
        prediction = self._prediction
        if self._predictor and prediction.runtime_s and (runtime.leeway or not runtime.distribution):
            (prediction,) = self._predictor.predict_runtime([query])
            used |= prediction.metadata_used
        is_scheduled = runtime.schedule is not None and not self.is_one_job
        return MachineRuntime(whole_runtime(runtime, prediction), is_scheduled, used)
