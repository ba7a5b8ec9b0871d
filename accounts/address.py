"""The address that links in e-mail and JSON start with."""

from django.conf import settings

_DEFAULT = "http://127.0.0.1:8000"


def remember(address: str) -> None:
    """Workers and commands on this machine learn from here where the server listens."""
    (settings.WEIR_HOME / "address").write_text(address)


def absolute(path: str) -> str:
    file = settings.WEIR_HOME / "address"
    return (settings.WEIR_BASE_URL or (file.read_text() if file.exists() else _DEFAULT)) + path
