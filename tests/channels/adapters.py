"""What the kit needs to know of each channel."""

import io
from contextlib import asynccontextmanager, nullcontext, redirect_stdout
from functools import partial

from channels.matrix.channel import MatrixChannel
from channels.slack.channel import SlackChannel
from channels.telegram.channel import TelegramChannel
from channels.terminal import TerminalChannel
from tests.channels.rig import Rig
from tests.fakes.chat_service import TEAM, Post
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.matrix.service import Matrix


class TelegramRig(Rig):
    platform = "telegram"
    new_service = staticmethod(partial(FakeTelegram, privacy_mode=False))
    token_variable = "TELEGRAM_BOT_TOKEN"
    edit_method = "editMessageText"
    unbutton_method = "editMessageReplyMarkup"
    exclusive = True

    def connect(self, token=None, **options):
        options = {"api_url": self.service.url} | options
        return TelegramChannel(token or self.service.token, **options)

    def use_webhooks(self, url):
        secret = self.service.webhook_environment(url)["TELEGRAM_WEBHOOK_SECRET"]
        self.replace_channel(webhook_url=url, webhook_secret=secret)


class SlackRig(Rig):
    platform = "slack"
    new_service = staticmethod(partial(FakeSlack, ack_timeout=1))
    token_variable = "SLACK_BOT_TOKEN"
    edit_method = unbutton_method = "chat.update"
    answers_in_threads = True

    def connect(self, token=None, **options):
        options = {"api_url": self.service.api_url, "app_token": self.service.app_token} | options
        return SlackChannel(token or self.service.bot_token, **options)

    def use_webhooks(self, url):
        secret = self.service.webhook_environment(url)["SLACK_SIGNING_SECRET"]
        self.replace_channel(app_token=None, signing_secret=secret)


class MatrixRig(Rig):
    platform = "matrix"
    new_service = staticmethod(lambda synapse: Matrix(synapse, TEAM))
    token_variable = "MATRIX_ACCESS_TOKEN"
    exclusive = True
    paces_by_chat = False

    @classmethod
    @asynccontextmanager
    async def opened(cls, synapse):
        """The bot has run before, so nothing is passed over as older than its first start."""
        async with super().opened(synapse) as rig:
            rig.start()
            await rig.service.acknowledged()
            await rig.stop()
            rig.replace_channel()
            rig.service.calls.clear()
            yield rig

    def connect(self, token=None, **options):
        async def anybody(address):
            return True

        options = {"api_url": self.service.url, "commands": [("/listen", "")]} | options
        channel = MatrixChannel(token or self.service.bot.token, **options)
        channel.use_state(self.inbox.state)
        channel.use_approval(anybody)
        return channel


class Pipe:
    """Stands where a service would, and holds what was printed for each reply."""

    def __init__(self):
        self.sent = []

    def key(self, person):
        return f"terminal:{person.name}"

    chat_id = key

    def sent_to(self, chat):
        return self.sent

    def texts_to(self, chat):
        return [post.text for post in self.sent]


class TerminalRig(Rig):
    platform = "terminal"
    new_service = staticmethod(lambda: nullcontext(Pipe()))
    splits = has_groups = False

    def connect(self, token=None, **options):
        with redirect_stdout(io.StringIO()):
            return TerminalChannel()

    async def send(self, reply, address=None, preview=None):
        with redirect_stdout(io.StringIO()) as output:
            await super().send(reply, address, preview)
        if printed := output.getvalue():
            self.service.sent.append(Post("terminal", "", printed.removesuffix("\n")))
