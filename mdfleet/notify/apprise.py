"""The channel for any service that the Apprise library supports. It only sends."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.errors import MdfleetError
from mdfleet.notify.channel import Message


class Apprise:
    recipients: Sequence[str] = ("",)

    def __init__(self, url: str) -> None:
        scheme = url.partition(":")[0]
        self.name = f"Apprise {scheme}"
        self.identity = url
        self._url = url

    def send(self, recipient: str, message: Message) -> None:
        try:
            import apprise
        except ImportError:
            raise MdfleetError("Apprise is not installed", "Install mdfleet with its extra: mdfleet[apprise]") from None
        service = apprise.Apprise()
        if not service.add(self._url):
            raise MdfleetError("Apprise does not understand the URL", "Correct notify.apprise.")
        if not service.notify(message.text, message.title, body_format=apprise.NotifyFormat.TEXT):
            raise MdfleetError("it was not delivered", "To see why, run: apprise -vv -b test URL")
