"""A new kind of channel is a module with these two functions, and a line here."""

from typing import Protocol

from accounts.channels import slack, webhook
from accounts.channels.models import Delivery


class Kind(Protocol):
    def new_secret(self) -> str: ...

    def message(self, delivery: Delivery) -> tuple[bytes, dict[str, str]]:
        """The JSON body, and any headers of its own."""


KINDS: dict[str, Kind] = {"slack": slack, "webhook": webhook}
