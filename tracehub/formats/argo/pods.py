"""What a template's pod asks for, after defaults and patches."""

import re
from typing import NamedTuple

from tracehub.formats import documents, yaml_documents
from tracehub.formats.argo.manifest import (
    Container,
    PodSpec,
    ResourceRequirements,
    RetryStrategy,
    Spec,
    TemplateSpec,
)
from tracehub.formats.argo.parameters import UNKNOWN, Parameters, Values
from tracehub.formats.kubernetes import quantity
from tracehub.workflow import templates
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.types import Requested

MAIN = "main"

_DURATION = re.compile(r"(?:(\d+\.?\d*)h)?(?:(\d+\.?\d*)m)?(?:(\d+\.?\d*)s?)?(?:(\d+)ms)?")
_MANY_ATTEMPTS = 1000

_Amounts = dict[tuple[str, str], float | None]  # by "requests" or "limits", and resource


class Pod(NamedTuple):
    """Of its main containers. Argo's own and sidecars are left out, here and in the usage."""

    requested: Requested = Requested()
    cpu_limit: float | None = None
    memory_limit: float | None = None
    containers: tuple[str, ...] = (MAIN,)
    is_known: bool = True  # no request comes from an expression, or from another step's output


class Pods:
    def __init__(self, spec: Spec, parameters: Parameters) -> None:
        self._spec, self._parameters = spec, parameters
        self._defaults = spec.template_defaults or TemplateSpec()
        self._known: dict[tuple, Pod] = {}
        self._takes_inputs: dict[int, bool] = {}

    def of(self, template: TemplateSpec, inputs: Values, retries: int = 0) -> Pod:
        key = id(template), retries, *(inputs.items() if self.takes_inputs(template) else ())
        if key not in self._known:
            self._known[key] = self._pod(template, inputs, retries)
        return self._known[key]

    def takes_inputs(self, template: TemplateSpec) -> bool:
        if id(template) not in self._takes_inputs:
            texts = (
                self._own_patch(template),
                self._deadline(template),
                template.timeout,
                self._spec.pod_spec_patch,
            )
            self._takes_inputs[id(template)] = any("inputs" in text for text in texts)
        return self._takes_inputs[id(template)]

    def for_patching(
        self, template: TemplateSpec, inputs: Values, name: str, path: str | None
    ) -> templates.Template:
        spec, patch, deadline = self._spec, self._own_patch(template), self._deadline(template)
        pod = self.of(template, inputs, retries=_MANY_ATTEMPTS)
        is_ours = patch.startswith(templates.POD_PATCH_MARK)
        return templates.Template(
            name,
            tasks=[],
            path=path,
            attempts=_attempts(
                template.retry_strategy or self._defaults.retry_strategy or spec.retry_strategy
            ),
            cpu_limit=pod.cpu_limit,
            memory_limit=pod.memory_limit,
            deadline_s=pod.requested.runtime_s,
            fixed_resources=not pod.is_known
            or bool((patch and not is_ours) or template.container_set)
            or bool(template.pod_resources or self._defaults.pod_resources or spec.pod_resources),
            fixed_deadline=bool(template.daemon or template.container_set)
            or bool(template.timeout or self._defaults.timeout)
            or "activeDeadlineSeconds" in patch + spec.pod_spec_patch
            or ("{{" in deadline and not deadline.startswith("{{=asInt(retries) == ")),
            patched=is_ours,
        )

    def _own_patch(self, template: TemplateSpec) -> str:
        return template.pod_spec_patch or self._defaults.pod_spec_patch

    def _deadline(self, template: TemplateSpec) -> str:
        return str(template.active_deadline_seconds or self._defaults.active_deadline_seconds or "")

    def _pod(self, template: TemplateSpec, inputs: Values, retries: int) -> Pod:
        def fill(text: object) -> str:
            return self._parameters.fill(str(text), inputs, retries)

        containers = self._containers(template)
        deadline, is_known = _seconds(fill(self._deadline(template))), True
        # The workflow's patch is applied first, and then the template's.
        for text in filter(None, (self._spec.pod_spec_patch, self._own_patch(template))):
            if (patch := _pod_spec(fill(text))) is None:
                containers, is_known = {name: {} for name in containers}, False
                continue
            if patch.active_deadline_seconds:
                deadline = _seconds(str(patch.active_deadline_seconds))
            for container in patch.containers or ():
                if container.name in containers:
                    containers[container.name] |= _amounts(container.resources)
        timeout = _seconds(fill(template.timeout or self._defaults.timeout))

        def total(resource: str, *kinds: str) -> float | None:
            """Kubernetes takes a limit for the request, where there is none."""
            amounts = [
                next((each[kind, resource] for kind in kinds if (kind, resource) in each), None)
                for each in containers.values()
            ]
            return sum(filter(None, amounts)) if amounts and all(amounts) else None

        return Pod(
            Requested(
                cpu_cores=total("cpu", "requests", "limits"),
                memory=total("memory", "requests", "limits"),
                runtime_s=min(filter(None, (deadline, timeout)), default=None),
                gpus=total("gpu", "requests", "limits"),
            ),
            total("cpu", "limits"),
            total("memory", "limits"),
            tuple(containers),
            is_known and not any(None in each.values() for each in containers.values()),
        )

    def _containers(self, template: TemplateSpec) -> dict[str, _Amounts]:
        if template.container_set:
            return {each.name: _amounts(each.resources) for each in template.container_set.containers or ()}
        if not (own := template.container or template.script):
            return {}
        default = (self._defaults.container if template.container else self._defaults.script) or Container()
        return {MAIN: _amounts(default.resources) | _amounts(own.resources)}


def _pod_spec(text: str) -> PodSpec | None:
    try:
        (document,) = yaml_documents.load_all(text) or [{}]
        return documents.convert(document, PodSpec)
    except ValueError:
        return None


def _amounts(resources: ResourceRequirements | None) -> _Amounts:
    return {
        (kind, "gpu" if name.endswith("/gpu") else name): _quantity(str(value))
        for kind in ("requests", "limits")
        for name, value in (getattr(resources, kind, None) or {}).items()
        if value is not None and (name in ("cpu", "memory") or name.endswith("/gpu"))
    }


def _quantity(text: str) -> float | None:
    if UNKNOWN in text or "{{" in text:
        return None
    if (amount := quantity(text)) is None:
        raise InvalidWorkflow("is not a Kubernetes quantity, such as 500m or 2Gi", field="resources")
    return amount


def _seconds(text: str) -> float | None:
    if UNKNOWN in text or "{{" in text:
        return None
    if len(text) > 40 or not (found := _DURATION.fullmatch(text.strip())):
        raise InvalidWorkflow("is not a time, such as 600 or 1h30m", field="activeDeadlineSeconds or timeout")
    return (
        sum(float(part) * unit for part, unit in zip(found.groups("0"), (3600, 60, 1, 0.001), strict=True))
        or None
    )


def _attempts(strategy: RetryStrategy | None) -> int | None:
    if strategy is None or strategy.expression.startswith(templates.RETRY_MARK):
        return None
    # A killed pod has failed, which OnError passes over. What an expression makes of it is unknown.
    if strategy.expression or strategy.retry_policy not in ("", "OnFailure", "Always"):
        return 1
    limit = str(_MANY_ATTEMPTS if strategy.limit is None else strategy.limit)
    return int(float(limit)) + 1 if re.fullmatch(r"[0-9]{1,9}(\.0)?", limit) else 1
