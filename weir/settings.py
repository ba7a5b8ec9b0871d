"""Everything is set by environment variables, and nothing has to be."""

import sqlite3
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from weir import __version__
from weir.home import open_home, secret_key

env = environ.Env()
_PACKAGE = Path(__file__).parent

WEIR_VERSION = __version__
WEIR_HOME = open_home()
WEIR_BASE_URL: str = env.str("WEIR_BASE_URL", "").rstrip("/")
WEIR_REVIEW_DAYS: int = env.int("WEIR_REVIEW_DAYS", 7)
WEIR_LAPSE_DAYS: int = env.int("WEIR_LAPSE_DAYS", 100)
WEIR_MAX_BACKLOG: int = env.int("WEIR_MAX_BACKLOG", 100_000)
WEIR_FORGES: dict[str, dict[str, Any]] = {
    forge: {
        "token": env.str(f"WEIR_{forge.upper()}_TOKEN", "").strip(),
        "api": env.str(f"WEIR_{forge.upper()}_API_URL", "") or api,
        "repositories": env.list(f"WEIR_{forge.upper()}_REPOSITORIES", default=[]),
    }
    for forge, api in (("github", "https://api.github.com"), ("gitlab", "https://gitlab.com/api/v4"))
}
# Only `weir demo` turns this on. It is not read from the environment, so a deployment cannot do so by mistake.
WEIR_DEMO: bool = False
WEIR_TASKS = (
    "lineage.tasks.run_imports",
    "lineage.tasks.fold_events",
    "curation.tasks.keep_current",
    "curation.tasks.propagate_metadata",
    "impact.tasks.run_checks",
    "impact.tasks.reconcile",
    "impact.tasks.analyse_requests",
    "impact.tasks.update_forges",
    "impact.tasks.follow_up",
    "impact.tasks.track_tests_and_plans",
    "impact.tasks.follow_incidents",
    "accounts.tasks.deliver_messages",
    "accounts.tasks.deliver_events",
)

SECRET_KEY = env.str("WEIR_SECRET_KEY", "") or secret_key(WEIR_HOME)
_address = urlsplit(WEIR_BASE_URL)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, [_address.hostname])]
CSRF_TRUSTED_ORIGINS = [f"{_address.scheme}://{_address.netloc}"] if WEIR_BASE_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _address.scheme == "https"
SESSION_COOKIE_NAME = "weir_session"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "accounts",
    "lineage",
    "curation",
    "impact",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "weir.middleware.body_limit",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    # Ahead of the CSRF check, which reads the body: a stranger's upload is never parsed.
    "weir.middleware.SignInRequired",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "weir.middleware.RefusalPages",
]
ROOT_URLCONF = "weir.urls"
APPEND_SLASH = False
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_PACKAGE / "templates"],
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "weir.demo.views.demo_context",
            ],
            "builtins": ["weir.template_filters", "django.contrib.humanize.templatetags.humanize"],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_PACKAGE / "static"]
# Served straight from the installed packages, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True

if env.str("DATABASE_URL", ""):
    DATABASES = {"default": {**env.db_url("DATABASE_URL"), "CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}}
else:
    # Before 3.51.3, a race between a checkpoint and a writer can corrupt a database in WAL mode.
    _journal = "WAL" if sqlite3.sqlite_version_info >= (3, 51, 3) else "TRUNCATE"
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": WEIR_HOME / "weir.sqlite3",
            "CONN_MAX_AGE": 60,
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 120,
                "init_command": f"PRAGMA journal_mode={_journal}; PRAGMA cache_size=-64000",
            },
        }
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "accounts.User"
LOGIN_URL = "sign-in"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

if env.str("EMAIL_URL", ""):
    vars().update(env.email_url("EMAIL_URL"))
else:
    EMAIL_BACKEND = "accounts.mail_folder.MailFolder"
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.str("WEIR_MAIL_FROM", "Weir <weir@localhost>")

CELERY_BROKER_URL: str = env.str("REDIS_URL", "")
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_ACKS_LATE = True
CELERY_TASK_REJECT_ON_WORKER_LOST = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
# A wake-up that cannot be sent is not worth waiting for: the sweep finds the row.
CELERY_TASK_PUBLISH_RETRY = False
CELERY_BROKER_TRANSPORT_OPTIONS = {"max_retries": 0, "socket_connect_timeout": 2}
CELERY_BEAT_SCHEDULE = {name: {"task": name, "schedule": 15.0, "options": {"expires": 15}} for name in WEIR_TASKS}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["accounts.bearer.BearerToken"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "accounts.api.one_message",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Weir",
    "VERSION": __version__,
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SERVE_AUTHENTICATION": ["accounts.bearer.BearerToken", "rest_framework.authentication.SessionAuthentication"],
}

# Uploads stay in memory: a folder of SQL would otherwise hold one temporary file open for each query.
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]
FILE_UPLOAD_MAX_MEMORY_SIZE = 512 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FILES = 20_000
DATA_UPLOAD_MAX_NUMBER_FIELDS = 21_000

TIME_ZONE = "UTC"
USE_I18N = False
LANGUAGE_CODE = "en"
FORMAT_MODULE_PATH = "weir.formats"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {name: {"level": "ERROR"} for name in ("django", "sqlglot", "waitress.queue")},
}
