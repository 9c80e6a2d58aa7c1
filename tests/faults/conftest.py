import shutil
import subprocess

import pytest

from tests.running_hub import RunningHub


@pytest.fixture(scope="package")
def spare_hub(tmp_path_factory):
    """An embedded hub that tests may harm. Where mounting is permitted, its data is on a small disk of its own."""
    hub = RunningHub(
        tmp_path_factory.mktemp("spare"),
        DATABASE_URL="",
        CELERY_BROKER_URL="",
        TRACEHUB_CLAIM_SECONDS="3",
        TRACEHUB_LOG_LEVEL="INFO",
        WEB_CONCURRENCY="2",
    )
    hub.data_dir.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", hub.data_dir]
    mounted = shutil.which("mount") and subprocess.run(mount, capture_output=True).returncode == 0
    try:
        with hub:
            yield hub
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", hub.data_dir], check=True)


@pytest.fixture(scope="package")
def admin_user(spare_hub):
    return spare_hub.create_user(staff=True)
