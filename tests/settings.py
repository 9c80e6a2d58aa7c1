"""The hub's settings, on a scratch data folder. DATABASE_URL and CELERY_BROKER_URL select real servers."""

import atexit
import os
import shutil
import tempfile

os.environ["TRACEHUB_DATA_DIR"] = tempfile.mkdtemp(prefix="tracehub-tests-")
atexit.register(shutil.rmtree, os.environ["TRACEHUB_DATA_DIR"], ignore_errors=True)
os.environ["TRACEHUB_PUBLIC_URL"] = "http://testserver"
os.environ.setdefault("OMP_NUM_THREADS", "1")

from tracehub.server.settings import *  # noqa: F403
from tracehub.server.settings import DATA_DIR, DATABASES, EMBEDDED

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
DATABASES["default"]["TEST"] = {
    "NAME": str(DATA_DIR / "test.sqlite3") if EMBEDDED else f"test_hub_{os.getpid()}"
}
