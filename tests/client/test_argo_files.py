import json

from tests.argo.runs import etl, etl_run
from tests.formats.samples import MARK, argo


def folder_of(path, files):
    for name, text in files.items():
        (path / name).write_text(text)
    return path


def test_nothing_private_leaves_the_machine_by_any_command(tracehub, proxy, tmp_path_factory):
    folder = folder_of(tmp_path_factory.mktemp("argo"), argo.MARKED["run"])
    printed = [
        tracehub(command, folder, *options).output
        for command, *options in (
            ["convert"],
            ["upload", "--tool-names", "--private", "--wait"],
            ["estimate"],
            ["estimate", "--as", "argo"],
            ["report"],
        )
    ]
    sent = repr(proxy.seen)
    assert "memory_peak" in sent
    assert MARK not in sent
    assert "templates" not in sent
    assert MARK not in "".join(printed)


def test_a_newcomer_gets_a_patch_for_the_manifest_from_one_run_beside_it(tracehub, proxy, tmp_path_factory):
    cron = etl() | {"kind": "CronWorkflow", "spec": {"workflowSpec": etl()["spec"]}}
    folder = folder_of(tmp_path_factory.mktemp("argo"), etl_run().files | {"cron.json": json.dumps(cron)})
    assert (
        "/spec/workflowSpec/templates/2/podSpecPatch" in tracehub("estimate", folder, "--as", "argo").stdout
    )
