"""The real program in a real pseudo-terminal."""

import asyncio
import io
import re
import signal

import pexpect

from tests.harness import PROGRAM

CTRL_C, CTRL_D, ENTER = "\x03", "\x04", "\r"


class PseudoTerminal:
    """It waits in a thread, so that the fakes in the test's own loop go on serving."""

    def __init__(self, environment, *arguments, cwd, rows=24):
        screen = {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "NO_COLOR": ""}
        screen |= {"COLUMNS": "100", "LINES": str(rows)}
        self._child = pexpect.spawn(
            PROGRAM,
            list(arguments),
            env=environment | screen,
            cwd=cwd,
            dimensions=(rows, 100),
            encoding="utf-8",
            timeout=60,
            # Tests run as a shell's background job would pass on its deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self._child.delaybeforesend = None
        self._child.logfile_read = self._output = io.StringIO()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._child.close(force=True)

    @property
    def output(self):
        """All that was read so far, escape sequences included."""
        return self._output.getvalue()

    @property
    def text(self):
        return re.sub(r"\x1b\[[\d;?]*[A-Za-z]|\r", "", self.output)

    @property
    def echoes(self):
        return self._child.getecho()

    def type(self, keys):
        self._child.send(keys)

    async def shows(self, text):
        await asyncio.to_thread(self._child.expect_exact, text)

    async def answer(self, question, keys=""):
        await self.shows(question)
        await self.shows(": ")
        self.type(keys + ENTER)

    async def exit_code(self):
        await asyncio.to_thread(self._child.expect, pexpect.EOF)
        return await asyncio.to_thread(self._child.wait)
