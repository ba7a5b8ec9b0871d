"""Refusals that every app raises, and that pages, the API and the command show as one message."""


class Refusal(Exception):
    status = 400


class BadInput(Refusal):
    pass


class TooLarge(BadInput):
    status = 413


class Busy(Refusal):
    """The same request will do later."""

    status = 503


class TooMany(Refusal):
    status = 429


class Forbidden(Refusal):
    status = 403


class Conflict(Refusal):
    """The request made sense against a state that has since moved."""

    status = 409


class WouldRemoveMost(Conflict):
    """An import looks like a partial build, and waits to be confirmed."""


class Unreachable(BadInput):
    """About a server or its token, not about what was asked of it."""


class NoAnswer(Unreachable):
    """The server said nothing, or nothing yet."""
