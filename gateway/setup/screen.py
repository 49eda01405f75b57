"""How findings look. What a service or a person wrote is never markup or an escape sequence."""

from rich.console import Console
from rich.text import Text

from channels.contract import Finding
from channels.terminal import printable

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "bold red"}
_MARGIN = 9


def show(console: Console, finding: Finding) -> None:
    """On a screen, lines wrap beside the label. In a pipe they stay whole, for grep."""
    text = Text.assemble((printable(finding.subject), "bold"), f": {printable(finding.detail)}")
    if finding.remedy:
        text.append(f"\nRemedy: {printable(finding.remedy)}")
    lines = text.wrap(console, console.width - _MARGIN) if console.is_terminal else text.split()
    label = Text.assemble((finding.level.ljust(_MARGIN), _COLOURS[finding.level]))
    console.print(label + Text("\n" + " " * _MARGIN).join(lines), soft_wrap=True)
