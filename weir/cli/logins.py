"""`weir user logins`."""

from typing import Annotated

from typer import Option

from weir.cli import printing
from weir.cli.options import Json
from weir.cli.startup import open_database

_Login = Annotated[str | None, Option(help="Their login there. An empty one is removed.", show_default=False)]


def logins(email: str, github: _Login = None, gitlab: _Login = None, as_json: Json = False) -> None:
    """Set or show a person's logins on GitHub and GitLab."""
    open_database()
    from accounts.actions.people import find_user
    from impact.actions.logins import logins_of, set_logins
    from impact.models.forges import FORGES

    user, given = find_user(email), {"github": github, "gitlab": gitlab}
    set_logins(None, user, {forge: name for forge, name in given.items() if name is not None})
    now = logins_of(user)
    if as_json:
        printing.emit({"email": user.email, **now})
    else:
        printing.table((FORGES[forge], name or "(none)") for forge, name in now.items())
