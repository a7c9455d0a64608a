"""The command that registers the webhook."""

from typing import Annotated
from urllib.parse import urlsplit

import typer

from quadflow.cli.terminal import show
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.errors import UsageError

_PATH = "/quadflow/webhook"


def hook(
    name: Annotated[str, typer.Argument(help="A sync spec, or one with `on_push`.")],
    url: Annotated[str, typer.Option(help="The address at which GitHub reaches Airflow.")],
    connection: Annotated[
        str | None, typer.Option(help="The connection with a GitHub token. By default the repository's.")
    ] = None,
) -> None:
    """Register the webhook for a spec's repository with GitHub, or bring it up to date."""
    from quadflow.remote.github import GitHub

    workspace = TerminalWorkspace()
    push = workspace.specs.outline(name).model.push
    if push is None:
        raise UsageError(f"The spec {name!r} does not run on pushes. Give it `on_push`.")
    if not url.startswith(("http://", "https://")) or not urlsplit(url).hostname:
        raise UsageError("--url takes Airflow's address, such as https://airflow.example.org.")
    if not (token := connection or push.connection):
        raise UsageError("Name a connection whose password is a GitHub token with --connection.")
    if not (secret := workspace.connection(push.secret).password):
        raise UsageError(f"The connection {push.secret!r} needs the webhook's secret as its password.")
    github = GitHub(push.repository, workspace.connection(token))
    target = url.rstrip("/").removesuffix(_PATH) + _PATH
    is_new = github.register_hook(target, secret)
    show(f"{github.name}: {'added' if is_new else 'updated'} the hook that sends pushes to {target}")
