"""The command and the page, on a synthetic log."""

import pytest

from tests.client.conftest import home, proxy, tracehub, user  # noqa: F401
from tests.frontend.reading import Visitor, dropped
from tests.spark.logs import etl, log, properties

LOG = log(etl())


def test_the_command_and_the_page_write_one_config(tracehub, proxy, owner, tmp_path):  # noqa: F811
    (path := tmp_path / "application_1_1").write_text(LOG)
    written = tracehub("estimate", path, "--as", "spark", "--meta", "executors=4").stdout

    page = (visitor := Visitor(owner)).post("/estimate/", dropped({path.name: LOG}))
    download = visitor.client.post("/estimate/", page.hidden | {"download": "config", "executors": "4"})

    assert properties(written)["spark.executor.instances"] == "2"
    assert download.content.decode() == written
    assert "spark-defaults.conf" in download["Content-Disposition"]
    assert "Executor memory 16 GiB 12 GiB" in page.text
    assert "Time limit" not in page.text


def test_a_stored_run_has_a_config_and_a_cap_too_low_is_explained(owner):
    (pk,) = (visitor := Visitor(owner)).upload({"application_1_1": LOG})

    assert "spark.executor.memory 12g" in visitor.get(f"/estimate/{pk}/").text
    assert "an executor of one core needs" in visitor.get(f"/estimate/{pk}/?memory=2GB").text


def test_a_report_counts_what_the_executors_held(tracehub, tmp_path):  # noqa: F811
    (path := tmp_path / "application_1_1").write_text(log(etl(spilled=2**20)))
    (report,) = tracehub("report", path, "--json").records
    (summary,) = tracehub("report", path, "--json", "--by", "task").records

    assert report["requested_core_hours"] == pytest.approx(32 * 50 / 3600)
    assert report["requested_gib_hours"] == pytest.approx(8 * 17.6 * 50 / 3600, rel=0.001)
    assert summary["total"]["wasted_gib_hours"] == report["wasted_gib_hours"]
    assert "stage 1 spilled 8 MiB to disk" in tracehub("report", path).stdout


def test_a_job_is_sized_by_its_name_alone(tracehub, proxy, tmp_path):  # noqa: F811
    (path := tmp_path / "application_1_7").write_text(log(etl(), run_id=path.name))
    tracehub("upload", path, "--meta", "workflow=nightly-etl", "--private", "--wait")
    result = tracehub("estimate", "--workflow", "nightly-etl", "--as", "spark")

    assert properties(result.stdout)["spark.executor.memory"] == "12g"
    assert "samples" not in result.output
    assert "changes no request" not in result.output
