"""Reading what a hub tells its operator."""

import json

from prometheus_client.parser import text_string_to_metric_families


def scrape(response):
    """Values by name, without the prefix, or by name and label."""
    assert response.status_code == 200
    figures = {}
    for family in text_string_to_metric_families(response.content.decode()):
        for sample in family.samples:
            name = sample.name.removeprefix("tracehub_")
            figures[(name, *sample.labels.values()) if sample.labels else name] = sample.value
    return figures


def log_lines(hub):
    """Fails on a line that is neither JSON nor the greeting."""
    lines = hub.log.read_text().split("\n")[:-1]
    return [json.loads(line) for line in lines if line and not line.startswith(("TraceHub is", "To add an"))]
