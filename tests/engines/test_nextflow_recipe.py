import os
import shutil
import subprocess
from pathlib import Path

from tests.engines.recipes import needs, recipe

pytestmark = needs("groovy", "java")

# Nextflow calls the handler first, and writes its report afterwards.
STAND_IN = """
params = [outdir: args[0]]
workflow = [:]
{recipe}
workflow.onComplete()
new File(args[0], 'pipeline_info/report.html').text = 'written last'
"""


def test_the_upload_comes_after_the_report_and_its_failure_is_not_the_pipeline_s(tmp_path):
    outdir = tmp_path / "it's $here"
    (outdir / "pipeline_info").mkdir(parents=True)
    command = tmp_path / "tracehub"
    command.write_text('#!/bin/sh\necho "$1 $2"; cat "$4/report.html"; exit 1\n')
    command.chmod(0o755)
    script = tmp_path / "main.groovy"
    script.write_text(STAND_IN.format(recipe=recipe("def folder")))
    java_home = Path(shutil.which("java")).resolve().parents[1]
    environment = {"JAVA_HOME": str(java_home), **os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(["groovy", script, outdir], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "upload --best-effort\nwritten last"), done.stderr
