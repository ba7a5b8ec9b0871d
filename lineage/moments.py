"""Times as people type them."""

from datetime import UTC, datetime

from accounts.errors import BadInput


def parse_moment(text: str | None) -> datetime | None:
    """ISO 8601 only, as 01/02 could be either month. Without a zone it is UTC."""
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise BadInput(f"'{text}' is not a time. Write it as 2026-03-31 or 2026-03-31T14:00:00Z.") from None


def sortable(moment: datetime) -> str:
    """As text that sorts like the time."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")
