import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.faults.servers import children
from tests.operation.reading import log_lines
from tests.plans import run
from tests.running_hub import HubUser, RunningHub


def test_two_hubs_started_at_once_share_a_new_data_folder_and_ctrl_c_stops_one_whole(tmp_path):
    shared = {"DATABASE_URL": "", "CELERY_BROKER_URL": "", "TRACEHUB_DATA_DIR": str(tmp_path / "data")}
    first = RunningHub(tmp_path / "first", **shared, TRACEHUB_WORKERS="2")
    second = RunningHub(tmp_path / "second", **shared)
    with ExitStack() as running, ThreadPoolExecutor() as pool:
        creating = pool.submit(first.create_user)
        list(pool.map(running.enter_context, (first, second)))
        user = creating.result()
        processes = children(first.process.pid)
        assert len(processes) == len(children(second.process.pid)) + 1
        for _ in range(2):
            first.process.send_signal(signal.SIGINT)
        assert first.process.wait(60) == 0
        for pid in processes:
            with pytest.raises(ProcessLookupError):
                os.kill(pid, 0)
        assert log_lines(first) == []
        user = HubUser(second, user.name, user.password, user.token)
        assert (
            user.finished(f"uploads/{user.api.post('uploads/', json=run()).json()['id']}/")["accepted"] == 1
        )
