"""The product's settings, on a private PostgreSQL in a scratch folder. Never the developer's own data."""

import os
import tempfile

for name in [name for name in os.environ if name.startswith("CACHEMETER_") or name in ("DATABASE_URL", "REDIS_URL")]:
    del os.environ[name]
os.environ["CACHEMETER_DATA_DIR"] = tempfile.mkdtemp(prefix="cachemeter-tests-", dir="/tmp")

from cachemeter.settings import *  # noqa: E402, F403

# The cluster is a copy of one that has been migrated.
DATABASES["default"]["TEST"] = {"TEMPLATE": "postgres"}  # noqa: F405
# Or each test client would begin by reading the list of all static files.
WHITENOISE_AUTOREFRESH = True
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
