"""The `chatkeep` program. Commands import what they need as they run, so each starts quickly."""

import io
import re
import sys
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from gateway.cli import (
    admins,
    admission,
    engine,
    memory,
    rooms,
    serve,
    setup,
    storage,
    usage,
    users,
)
from gateway.cli.running import fail
from gateway.errors import BadSettings


class _Command(TyperCommand):
    def get_help(self, ctx: Any) -> str:
        """Typer has no option to leave out an argument's Python type."""
        return re.sub(r" <\w+>", lambda found: " " * len(found[0]), super().get_help(ctx))


# The rich layout shows every flag as taking a <bool>.
app = typer.Typer(pretty_exceptions_enable=False, add_completion=False, rich_markup_mode=None)
keys = typer.Typer(help="The keys that seal people's data.", no_args_is_help=True)

app.command()(setup.init)
app.command()(setup.doctor)
app.command()(serve.serve)
app.command()(serve.chat)
app.command("import")(memory.import_history)
app.command()(memory.recall)
app.command()(memory.compact)
app.command()(usage.usage)
app.command()(serve.mcp)
app.command()(storage.backup)
app.command()(storage.restore)
app.add_typer(users.app, name="users")
app.add_typer(rooms.app, name="rooms")
app.add_typer(users.tokens, name="tokens")
app.add_typer(admins.app, name="admins")
app.add_typer(engine.app, name="engine")
app.add_typer(keys, name="keys")
users.app.command()(storage.verify)
users.app.command()(admission.decline)
users.app.command()(admission.invite)
users.app.command()(admission.invitations)
keys.command("rotate")(storage.rotate_keys)

for group in (app, *(each.typer_instance for each in app.registered_groups)):
    for command in group.registered_commands if group else ():
        command.cls = _Command
        # A list of commands would otherwise cut each summary off at the end of its line.
        command.short_help = (command.callback.__doc__ or "").partition("\n")[0]


@app.callback(invoke_without_command=True)
def chatkeep(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Claude for a whole team on Telegram, Slack and Matrix, with memory that can be erased.

    With no command: serve where a platform is configured, and else chat.
    """
    if show_version:
        print(version("chatkeep"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        from gateway.settings import Settings

        try:
            has_platform = Settings.load().has_platform
        except BadSettings as error:
            fail(str(error))
        if has_platform:
            serve.serve()
        else:
            serve.chat()


def main() -> None:
    # Whatever the locale, scripts get UTF-8, and a stray byte is not worth a traceback.
    for stream, encoding in ((sys.stdin, "utf-8-sig"), (sys.stdout, "utf-8")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="replace")
    app(prog_name="chatkeep")
