"""Schemathesis: requests made from the OpenAPI document, whose answers must agree with it."""

import subprocess
import sys
from pathlib import Path

_CONFORMING = ("status_code", "content_type", "response_headers", "response_schema")
_CHECKS = ",".join(["not_a_server_error", *(f"{part}_conformance" for part in _CONFORMING)])


def try_the_api(url, token, folder, *, examples, phases):
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{url}/api/schema/", "--no-color"),
        *("--header", f"Authorization: Bearer {token}", "--checks", _CHECKS, "--phases", phases),
        *("--max-examples", str(examples), "--seed", "0", "--suppress-health-check", "all"),
        *("--request-timeout", "120", "--no-shrink", "--continue-on-failure"),
    ]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)
