"""The product's settings in a scratch folder. Only WEIR_TEST_DATABASE_URL makes the suite use PostgreSQL."""

import atexit
import os
import shutil
import tempfile

for name in ("REDIS_URL", "EMAIL_URL", "WEIR_URL", "WEIR_TOKEN", "WEIR_BASE_URL", "WEIR_OIDC_ISSUER"):
    os.environ.pop(name, None)
os.environ.update(WEIR_GITHUB_TOKEN="", WEIR_GITLAB_TOKEN="")
os.environ["DATABASE_URL"] = os.environ.get("WEIR_TEST_DATABASE_URL", "")
os.environ["WEIR_HOME"] = tempfile.mkdtemp(prefix="weir-tests-")
atexit.register(shutil.rmtree, os.environ["WEIR_HOME"], ignore_errors=True)
# No test uses TLS, and each HTTP client would otherwise parse a whole bundle of certificates.
os.environ.pop("SSL_CERT_FILE", None)
os.environ["SSL_CERT_DIR"] = os.environ["WEIR_HOME"]

from weir.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
