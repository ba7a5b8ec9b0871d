"""The person behind a pull request."""

from accounts.models import User
from impact.models.forges import FORGES, Publication
from impact.models.gate import PullRequest


def author_of(forge: str, author: str) -> User | None:
    """`author` is a login or an e-mail address."""
    name = author.strip().lower().removeprefix("@")
    found = {"email": name} if "@" in name else {"logins__forge": forge, "logins__name": name}
    return User.objects.filter(**found).first()


def hold_for(forge: str, author: str) -> str:
    why = "so Weir cannot keep its author from approving it."
    if not author:
        return f"CI did not say who opened the pull request, {why}"
    if "@" in author.removeprefix("@"):
        return f"Nobody has the address {author}, {why} An admin can add them under Teams."
    if forge not in FORGES:
        return f"{author} is neither an e-mail address nor a login on GitHub or GitLab, {why}"
    return f"Nobody has the {FORGES[forge]} login {author}, {why} An admin can set it under Forge logins."


def opened_by(pull: PullRequest) -> str:
    """The forge's word where the server has asked for it, and otherwise CI's."""
    return Publication.objects.filter(pull_request=pull).values_list("opened_by", flat=True).first() or pull.author
