"""All settings. Those that users can change come from the environment: see docs/settings.md."""

import re
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from cachemeter import environment as env
from cachemeter import paths

BASE_DIR = Path(__file__).resolve().parent.parent
DATA_DIR = paths.data_dir()
DATABASE_URL = env.url("DATABASE_URL", "postgres", "postgresql")
REDIS_URL = env.server_url("REDIS_URL", "redis", "rediss")
PUBLIC_URL = env.server_url("CACHEMETER_PUBLIC_URL", "http", "https")
IS_HTTPS = PUBLIC_URL.startswith("https:")

SECRET_KEY = env.text("CACHEMETER_SECRET_KEY") or paths.secret_key()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.items("CACHEMETER_ALLOWED_HOSTS")]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [urljoin(PUBLIC_URL, "/").rstrip("/")]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = IS_HTTPS
if IS_HTTPS:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^api/", "^metrics"]  # programs may reach these from inside the network
    SECURE_HSTS_SECONDS = 180 * 24 * 3600
# HSTS for subdomains, and preloading, are for the domain's owner to decide.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
# Cookies are shared between ports, and other Django apps on localhost use the default names.
SESSION_COOKIE_NAME = "cachemeter_session"
CSRF_COOKIE_NAME = "cachemeter_csrf"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        # Plotly writes styles into the page, and draws a heat map as an image.
        "style-src": ["'self'", "'unsafe-inline'"],
        "img-src": ["'self'", "data:"],
        "form-action": ["'self'"],
        **{name: ["'none'"] for name in ("base-uri", "object-src", "frame-ancestors")},
    }
}

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "projects",
    "ingest",
    "pricing",
    "pipeline",
    "stats",
    "bills",
    "dashboard",
]
MIDDLEWARE = [
    "cachemeter.middleware.ingest_first",
    *(["cachemeter.middleware.behind_https_proxy"] if IS_HTTPS else []),
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "cachemeter.middleware.polls_are_not_pages",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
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
                "projects.roles.in_templates",
            ],
        },
    }
]

DATABASE_DSN = DATABASE_URL or f"dbname=postgres user=cachemeter host={paths.socket_dir()}"
try:
    database = conninfo_to_dict(DATABASE_DSN)
except ProgrammingError:
    # The parser's message would quote the password.
    raise ImproperlyConfigured("DATABASE_URL is not a valid URL; percent-encode its password") from None
# The web server's threads. Each can hold a connection.
WEB_THREADS, UPLOAD_THREADS = 8, 6
DATABASES = {
    "default": {
        "NAME": database.pop("dbname", None) or database.get("user", "postgres"),
        "ENGINE": "django.db.backends.postgresql",
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": {
            "connect_timeout": 5,
            "application_name": "cachemeter",
            # A short wait, so that senders get their 503 before they time out.
            "pool": {"min_size": 1, "max_size": WEB_THREADS + UPLOAD_THREADS, "timeout": 4, "reconnect_timeout": 4},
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
    {"NAME": "projects.lockouts.LiftOnNewPassword"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
PASSWORD_RESET_TIMEOUT = 3600
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
# Behind a proxy everyone has one address, so the lock is then on the name alone.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=10)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_LOCKOUT_CALLABLE = "projects.lockouts.locked_out"

OIDC_ISSUER = env.server_url("CACHEMETER_OIDC_ISSUER", "http", "https")
OIDC_CLIENT_ID = env.text("CACHEMETER_OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = env.text("CACHEMETER_OIDC_CLIENT_SECRET")
OIDC_DOMAINS = [domain.lower() for domain in env.items("CACHEMETER_OIDC_DOMAINS")]
if len({bool(value) for value in (OIDC_ISSUER, OIDC_CLIENT_ID, OIDC_CLIENT_SECRET)}) > 1:
    raise ImproperlyConfigured(
        "Set all of CACHEMETER_OIDC_ISSUER, CACHEMETER_OIDC_CLIENT_ID and CACHEMETER_OIDC_CLIENT_SECRET, or none"
    )

# Served from the installed packages: there is no build step and no CDN.
STATIC_URL = "/static/"
plotly = find_spec("plotly")
assert plotly and plotly.origin
STATICFILES_DIRS = [("plotly", Path(plotly.origin).parent / "package_data")]
WHITENOISE_USE_FINDERS = True

QUEUE_DIR = DATA_DIR / "queue"

EMAIL_URL = env.server_url("CACHEMETER_EMAIL_URL", "smtp", "smtp+tls", "smtp+ssl")
if EMAIL_URL:
    globals().update(
        {name: value for name, value in environ.Env.email_url_config(EMAIL_URL).items() if value is not None}
    )
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.text("CACHEMETER_EMAIL_FROM") or "cachemeter@localhost"
if not re.search(r"[^\s<]@[^\s>]", DEFAULT_FROM_EMAIL):
    raise ImproperlyConfigured("CACHEMETER_EMAIL_FROM must be an email address")
ALLOW_PRIVATE_DESTINATIONS = env.flag("CACHEMETER_ALLOW_PRIVATE_DESTINATIONS")

# How many different names fit in /metrics, in alerts and in a CSV export. See docs/limits.md.
MAX_APPS = env.count("CACHEMETER_MAX_APPS", 1000)
MAX_MODELS = env.count("CACHEMETER_MAX_MODELS", 1000)
MAX_TAG_KEYS = env.count("CACHEMETER_MAX_TAG_KEYS", 100)
env.count("CACHEMETER_MAX_TAG_VALUES", 1)  # accepted, since a release had it

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "cachemeter.logs.Redacting", "secrets": [SECRET_KEY, OIDC_CLIENT_SECRET]}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Apprise and urllib3 would log the URLs of webhooks, which are secrets.
    "loggers": {"django": {"level": "ERROR"}, "apprise": {"level": "CRITICAL"}, "urllib3": {"level": "CRITICAL"}},
}

env.refuse_misspellings()
