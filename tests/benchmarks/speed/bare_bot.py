"""The least that a Telegram bot for Claude can be: it stores nothing and promises nothing."""

import asyncio
import os

from aiogram import Bot, Dispatcher
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.types import Message
from anthropic import AsyncAnthropic

dispatcher = Dispatcher()
claude = AsyncAnthropic(api_key=os.environ["ANTHROPIC_API_KEY"])


@dispatcher.message()
async def answer(message: Message):
    async with claude.messages.stream(
        model="claude-sonnet-5-6",
        max_tokens=1024,
        messages=[{"role": "user", "content": message.text}],
    ) as stream:
        pieces = [piece async for piece in stream.text_stream]
    await message.answer("".join(pieces))


async def main():
    session = AiohttpSession(api=TelegramAPIServer.from_base(os.environ["TELEGRAM_API_URL"]))
    await dispatcher.start_polling(Bot(os.environ["TELEGRAM_BOT_TOKEN"], session))


asyncio.run(main())
