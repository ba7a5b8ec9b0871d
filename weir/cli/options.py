"""Options that several commands share."""

from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print only JSON.")]
Env = Annotated[str, Option("--env", help="The environment.")]
At = Annotated[str, Option("--at", metavar="TIME", help="The graph as it was then, in ISO 8601.", show_default=False)]
KnownAt = Annotated[str, Option(metavar="TIME", help="Going only by what Weir knew then.", show_default=False)]
Port = Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")]
