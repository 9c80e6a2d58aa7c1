import os

from tests.docs.pages import block
from tests.groovy import run_groovy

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
    script.write_text(STAND_IN.format(recipe=block("engines.md", "onComplete").text))
    printed = run_groovy(script, outdir, PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert printed == "upload --best-effort\nwritten last"
