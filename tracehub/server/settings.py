"""One set of settings for both ways to run. docs/operation.md lists the environment variables."""

import logging
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from csp.constants import NONE, SELF
from platformdirs import user_data_path

from tracehub.core.keys import load_keys
from tracehub.server.logs import has_exception

django_stubs_ext.monkeypatch()
env = environ.Env()

DATA_DIR = Path(env.str("TRACEHUB_DATA_DIR", "") or user_data_path("tracehub") / "hub").expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

KEYS_FILE = Path(env.str("TRACEHUB_KEYS_FILE", "") or DATA_DIR / "keys.json")
SECRET_KEY = load_keys(KEYS_FILE)["secret_key"]

# Everything about HTTPS follows from this address, and is on unless it says http.
PUBLIC_URL = env.str("TRACEHUB_PUBLIC_URL", "https://localhost").rstrip("/")
BEHIND_PROXY = PUBLIC_URL.startswith("https://")
ALLOWED_HOSTS = [urlsplit(PUBLIC_URL).hostname, "localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS += env.list("TRACEHUB_ALLOWED_HOSTS", default=[])
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if BEHIND_PROXY else None
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = BEHIND_PROXY
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = BEHIND_PROXY
SECURE_HSTS_SECONDS = 31_536_000 if BEHIND_PROXY else 0
SECURE_REDIRECT_EXEMPT = [r"^healthz$", r"^metrics$"]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

if env.str("DATABASE_URL", ""):
    database = env.db_url("DATABASE_URL")
else:
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "hub.sqlite3"}
EMBEDDED = database["ENGINE"].endswith("sqlite3")
if EMBEDDED:
    database["OPTIONS"] = {
        # A transaction that began as a reader cannot wait for the write lock, so each takes it first.
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
    }
else:
    # Only the queries of core/sql.py are prepared.
    database["OPTIONS"] = {"connect_timeout": 5, "prepare_threshold": 2} | database.get("OPTIONS", {})
if password_file := env.str("DATABASE_PASSWORD_FILE", ""):
    database["PASSWORD"] = Path(password_file).read_text().strip()
DATABASES = {"default": database | {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

STORAGES = {
    "default": (
        {"BACKEND": "tracehub.core.storage.FolderStorage", "OPTIONS": {"location": DATA_DIR / "files"}}
        if EMBEDDED
        else {"BACKEND": "tracehub.core.storage.DatabaseStorage"}
    ),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
FILE_UPLOAD_HANDLERS = ["tracehub.core.bodies.AnonymousFileHandler"]
DATA_UPLOAD_MAX_NUMBER_FILES = 20_000
DATA_UPLOAD_MAX_NUMBER_FIELDS = DATA_UPLOAD_MAX_NUMBER_FILES + 1_000

if CELERY_BROKER_URL := env.str("CELERY_BROKER_URL", ""):
    CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, object] = {
        "socket_timeout": 5,
        "socket_connect_timeout": 1,
        # An emulated acknowledgement that meets a dead Redis never frees its prefetch slot, and the worker
        # then takes no more messages. None is needed, as a message is only a wake-up.
        "ack_emulation": False,
    }
else:
    CELERY_BROKER_URL = f"sqlite:///{DATA_DIR / 'broker.sqlite3'}"
    CELERY_BROKER_TRANSPORT = "tracehub.core.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"connect_args": {"timeout": 30}}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True  # none is, but Celery warns unless told
CELERY_WORKER_PREFETCH_MULTIPLIER = 1

# A worker renews its claim three times within this, so a dead one's work is taken over soon after.
CLAIM_SECONDS = env.float("TRACEHUB_CLAIM_SECONDS", 30)
WORKERS = env.int("TRACEHUB_WORKERS", 2)
TRAINING_TIMEOUT_SECONDS = env.float("TRACEHUB_TRAINING_TIMEOUT_SECONDS", 4 * 3600)
REFRESH_QUIET_SECONDS = env.float("TRACEHUB_REFRESH_QUIET_SECONDS", 60)
APPROVE_NEW_MEMBERS = env.bool("TRACEHUB_APPROVE_NEW_MEMBERS", True)
RATES_PER_MINUTE = {
    "address": env.int("TRACEHUB_SIGN_INS_PER_ADDRESS_PER_MINUTE", 100),
    "reset": 3,
    "sign_in": env.int("TRACEHUB_SIGN_INS_PER_MINUTE", 20),
    "upload": env.int("TRACEHUB_UPLOADS_PER_MINUTE", 12_000),
    "estimate": env.int("TRACEHUB_ESTIMATES_PER_MINUTE", 120_000),
}

INSTALLED_APPS = [
    "frontend",
    "django.contrib.auth",
    "tracehub.curation",  # before the admin, whose templates it extends
    "tracehub.curation.apps.AdminConfig",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "rest_framework",
    "django_filters",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "tracehub.core",
    "tracehub.accounts",
    "tracehub.traces",
    "tracehub.estimates",
    "tracehub.server",
]
MIDDLEWARE = [
    "tracehub.server.observing.observe",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "tracehub.core.bodies.limit_body_size",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "frontend.expiry.return_to_the_form",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "csp.middleware.CSPMiddleware",
]
ROOT_URLCONF = "tracehub.server.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "frontend.members.navigation",
            ],
            "builtins": ["frontend.templatetags.workspace_forms"],
        },
    }
]
FORM_RENDERER = "frontend.forms.rendering.FormRenderer"
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
TIME_ZONE = "UTC"
USE_I18N = False

SENDS_MAIL = bool(env.str("EMAIL_URL", ""))
if SENDS_MAIL:
    vars().update(env.email_url("EMAIL_URL"))
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = env.str("TRACEHUB_MAIL_FROM", f"tracehub@{urlsplit(PUBLIC_URL).hostname}")
PASSWORD_RESET_TIMEOUT = 24 * 3600

LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["tracehub.accounts.access.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["tracehub.accounts.access.HasScope"],
    "DEFAULT_PARSER_CLASSES": ["tracehub.core.rest.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["tracehub.core.rest.JsonRenderer"],
    "DEFAULT_PAGINATION_CLASS": "tracehub.core.rest.Pagination",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "tracehub.core.openapi.Schema",
    "EXCEPTION_HANDLER": "tracehub.core.rest.handle_exception",
    "DEFAULT_METADATA_CLASS": None,  # /api/schema/ describes the routes, so OPTIONS need not
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "TraceHub",
    "DESCRIPTION": "Upload traces of batch workflows, and ask about the next run.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "TAGS": [
        {"name": name}
        for name in ("uploads", "estimates", "estimate-batches", "traces", "clusters", "models")
    ],
    "COMPONENT_SPLIT_REQUEST": True,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "POSTPROCESSING_HOOKS": ["tracehub.core.openapi.add_struct_components"],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "tracehub.server.logs.Formatter"}},
    "filters": {"has_exception": {"()": "django.utils.log.CallbackFilter", "callback": has_exception}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "django.request": {"filters": ["has_exception"]},
        "tracehub": {"level": env.str("TRACEHUB_LOG_LEVEL", "WARNING").upper()},
    },
}
logging.captureWarnings(True)
