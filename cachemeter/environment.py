"""Reads settings from the environment. A wrong one stops the start, with its name and never its value."""

import os
from difflib import get_close_matches
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

# The others that Cachemeter's commands and client read.
known = {f"CACHEMETER_{name}" for name in ("DATA_DIR", "LAUNCHED_FOR", "URL", "KEY", "APP", "HASH_KEY")}
YES, NO = ("true", "on", "ok", "y", "yes", "1"), ("false", "off", "n", "no", "0", "")


def text(name: str) -> str:
    known.add(name)
    return os.environ.get(name, "")


def items(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def flag(name: str) -> bool:
    if (value := text(name).strip().lower()) not in YES + NO:
        raise ImproperlyConfigured(f"{name} must be true or false")
    return value in YES


def count(name: str, default: int) -> int:
    if not (value := text(name) or str(default)).isdecimal() or not int(value):
        raise ImproperlyConfigured(f"{name} must be a whole number above 0")
    return int(value)


def url(name: str, *schemes: str) -> str:
    if (value := text(name)) and value.partition("://")[0] not in schemes:
        raise ImproperlyConfigured(f"{name} must start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
    return value.rstrip("/")


def server_url(name: str, *schemes: str) -> str:
    value = url(name, *schemes)
    try:
        is_whole = not value or (urlsplit(value).port != 0 and (urlsplit(value).hostname or "redis" in schemes))
    except ValueError:
        is_whole = False
    if not is_whole:
        raise ImproperlyConfigured(f"{name} needs a host, and a number for its port; percent-encode any password")
    return value


def refuse_misspellings() -> None:
    """Only near misses, since platforms such as Kubernetes add variables with our prefix."""
    for name in os.environ.keys() - known:
        endings = [other.removeprefix("CACHEMETER_") for other in known]
        if name.startswith("CACHEMETER_") and (
            near := get_close_matches(name.removeprefix("CACHEMETER_"), endings, 1, 0.85)
        ):
            meant = near[0] if near[0] in known else f"CACHEMETER_{near[0]}"
            raise ImproperlyConfigured(f"{name} is not a setting. Did you mean {meant}?")
