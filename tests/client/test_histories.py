import pytest

from tests.history.nightly import HOUR, night, nights
from tests.running_hub import wait_for
from tracehub.client import Client, ClientError


def test_a_worker_raises_the_notice_and_local_files_name_the_tasks(hub):
    runs = [*nights(3, metadata={"workflow": "exomes"}), night(3, align={"seconds": 6 * HOUR})]
    with Client(hub.url, hub.create_user().token) as client:
        client.upload(runs, private=True, wait=True)
        [notice] = wait_for(lambda: list(client.notices()))
        [summary] = client.histories(trace=notice["trace_ids"][0])
        history = client.history("Exomes", names_from=runs[0])
        assert (history.id, history.run_count) == (summary.id, 4)
        assert [each.task_id for each in history.last_run.regressions] == [None, "NIGHTLY:ALIGN"]
        assert "pseudonyms" in client.history_config(summary.id).no_config
        with pytest.raises(ClientError, match="no workflow called 'genomes'"):
            client.history("genomes")
