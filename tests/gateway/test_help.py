import re

import pytest
import typer
from typer.testing import CliRunner

from gateway.cli import app
from tests.released.surface import commands

NAMES = [name for name, _ in commands(typer.main.get_command(app), "chatkeep")]


@pytest.mark.parametrize("words", [name.split()[2:] for name in NAMES], ids=" ".join)
def test_help_shows_no_python_type_and_cuts_no_summary_short(words):
    result = CliRunner().invoke(app, [*words, "--help"])
    assert result.exit_code == 0
    assert not re.search(r"(?m)<\w+>|\w\.\.\.$", result.output), result.output
