from tracehub.server.settings import *  # noqa: F403
from tracehub.server.settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "rest_framework.authtoken", "benchmarks.speed.reference"]
ROOT_URLCONF = "benchmarks.speed.reference.urls"
