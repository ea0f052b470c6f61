"""All settings. Those that users can change come from the environment: see docs/deployment.md."""

from importlib.util import find_spec
from pathlib import Path

import environ
from django.core.exceptions import ImproperlyConfigured
from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from cachemeter import paths

env = environ.Env()


def url_setting(name: str, *schemes: str) -> str:
    value: str = env.str(name, default="")
    if value and value.partition("://")[0] not in schemes:
        raise ImproperlyConfigured(f"{name} must start with {' or '.join(f'{s}://' for s in schemes)}")
    return value.rstrip("/")


def count_setting(name: str, default: int) -> int:
    value: str = env.str(name, default="") or str(default)
    if not value.isdecimal() or not int(value):
        raise ImproperlyConfigured(f"{name} must be a whole number above 0")
    return int(value)


BASE_DIR = Path(__file__).resolve().parent.parent
DATA_DIR = paths.data_dir()
DATABASE_URL = url_setting("DATABASE_URL", "postgres", "postgresql")
REDIS_URL = url_setting("REDIS_URL", "redis", "rediss")
PUBLIC_URL = url_setting("CACHEMETER_PUBLIC_URL", "http", "https")

SECRET_KEY = env.str("CACHEMETER_SECRET_KEY", default="") or paths.secret_key()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("CACHEMETER_ALLOWED_HOSTS", default=[])]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(env.url("CACHEMETER_PUBLIC_URL").hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
# Cookies are shared between ports, and other Django apps on localhost use the default names.
SESSION_COOKIE_NAME = "cachemeter_session"
CSRF_COOKIE_NAME = "cachemeter_csrf"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_htmx",
    "projects",
    "ingest",
    "analysis",
    "dashboard",
]
MIDDLEWARE = [
    "cachemeter.middleware.ingest_first",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "cachemeter.urls"
WSGI_APPLICATION = "cachemeter.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "OPTIONS": {
            "builtins": ["dashboard.templatetags.figures", "django.templatetags.static"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

try:
    database = conninfo_to_dict(DATABASE_URL or f"dbname=postgres user=cachemeter host={paths.socket_dir()}")
except ProgrammingError:
    # The parser's message would quote the password.
    raise ImproperlyConfigured("DATABASE_URL is not a valid URL; percent-encode its password") from None
DATABASES = {
    "default": {
        "NAME": database.pop("dbname", None) or database.get("user", "postgres"),
        "ENGINE": "django.db.backends.postgresql",
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": {
            "connect_timeout": 5,
            # A short wait, so that senders get their 503 before they time out.
            "pool": {"min_size": 1, "max_size": 10, "timeout": 4, "reconnect_timeout": 4},
            **database,
        },
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

AUTH_USER_MODEL = "projects.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"

# Served from the installed packages: there is no build step and no CDN.
STATIC_URL = "/static/"
plotly = find_spec("plotly")
assert plotly and plotly.origin
STATICFILES_DIRS = [("plotly", Path(plotly.origin).parent / "package_data")]
WHITENOISE_USE_FINDERS = True

QUEUE_DIR = DATA_DIR / "queue"
CELERY_BROKER_URL = REDIS_URL or "filesystem://localhost"
if not REDIS_URL:
    CELERY_BROKER_TRANSPORT = "cachemeter.file_queue:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "data_folder_in": str(QUEUE_DIR / "messages"),
        "data_folder_out": str(QUEUE_DIR / "messages"),
        "control_folder": str(QUEUE_DIR / "control"),
        "polling_interval": 0.1,
    }
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 16
# PostgreSQL holds what is pending, so a lost or expired message only delays work.
CELERY_BEAT_SCHEDULE = {
    task: {"task": task, "schedule": seconds, "options": {"expires": seconds + 4}}
    for task, seconds in {
        "analysis.tasks.sweep": 1,
        "analysis.tasks.apply_retention": 20,
        "dashboard.tasks.deliver": 3,
        "dashboard.tasks.issue_reports": 10,
        "dashboard.tasks.check_alerts": 60,
    }.items()
}

EMAIL_URL = url_setting("CACHEMETER_EMAIL_URL", "smtp", "smtp+tls", "smtp+ssl")
if EMAIL_URL:
    globals().update({name: value for name, value in env.email_url_config(EMAIL_URL).items() if value is not None})
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.str("CACHEMETER_EMAIL_FROM", default="") or "cachemeter@localhost"
ALLOW_PRIVATE_DESTINATIONS = env.bool("CACHEMETER_ALLOW_PRIVATE_DESTINATIONS", default=False)

# How many different ones a project may have.
MAX_APPS = count_setting("CACHEMETER_MAX_APPS", 1000)
MAX_MODELS = count_setting("CACHEMETER_MAX_MODELS", 1000)
MAX_TAG_KEYS = count_setting("CACHEMETER_MAX_TAG_KEYS", 100)
MAX_TAG_VALUES = count_setting("CACHEMETER_MAX_TAG_VALUES", 10_000)

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Apprise would log the URLs of webhooks, which are secrets.
    "loggers": {"django": {"level": "ERROR"}, "apprise": {"level": "CRITICAL"}},
}
