"""Logging in, and checks of a Matrix account's set-up that change nothing."""

from contextlib import aclosing, suppress
from urllib.parse import urlsplit

from nio import Api

from channels.contract import ChannelError, Finding
from channels.matrix.api import TOKEN_REMEDY, Homeserver, Identity
from channels.matrix.device import Published
from channels.payloads import MALFORMED
from channels.transport import BadToken

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


async def discover(url: str) -> str:
    """Where a server that is known by one name has its API."""
    async with aclosing(Homeserver(url, "")) as server:
        with suppress(ChannelError, *MALFORMED):
            told = await server.perform(*Api.discovery_info())
            # A password is about to go there.
            if (found := str(told["m.homeserver"]["base_url"])).startswith("https://"):
                return found.rstrip("/")
    return url


async def log_in(url: str, user: str, password: str) -> str:
    """The token of a new device. Raises Rejected for a wrong name or password."""
    async with aclosing(Homeserver(url, "")) as server:
        made = await server.perform(*Api.login(user, password, device_name="chatkeep"))
    return str(made["access_token"])


async def identify(token: str, url: str | None) -> Identity:
    async with aclosing(Homeserver(url or "", token)) as server:
        return await server.identity()


async def diagnose(token: str, url: str, *, rate_limited: bool) -> list[Finding]:
    try:
        async with aclosing(Homeserver(url, token)) as server:
            me, published = await server.identity(), await Published.ask(server)
    except BadToken:
        return [Finding("Matrix token", "fault", "Matrix does not accept it", TOKEN_REMEDY)]
    except ChannelError as error:
        return [Finding("Matrix", "fault", str(error), "check the network and MATRIX_HOMESERVER")]
    findings = [Finding("Matrix token", "ok", f"the bot is {me.user}"), _encryption(me, published)]
    if (parts := urlsplit(url)).scheme == "http" and parts.hostname not in _LOOPBACK:
        detail = "the token and unencrypted rooms cross the network in the clear"
        findings.append(Finding("Matrix homeserver", "warning", detail, "use an https:// address"))
    if rate_limited:
        detail = (
            "the bot sends 8 messages in 40 s at most, as Synapse allows by default. For a busy "
            "team, lift its account's limit there, and set MATRIX_RATE_LIMIT=false"
        )
        findings.append(Finding("Matrix rate limit", "ok", detail))
    return findings


def _encryption(me: Identity, published: Published) -> Finding:
    subject = "Matrix encryption"
    if not me.device:
        return Finding(subject, "fault", "the token has no device to encrypt with", TOKEN_REMEDY)
    if published.is_signed:
        return Finding(subject, "ok", f"the device {me.device} is cross-signed")
    if not (published.signer or published.device):
        return Finding(subject, "ok", "`chatkeep serve` will make the device's keys, and sign them")
    return Finding(
        subject,
        "warning",
        f"the device {me.device} is not cross-signed, so some clients will not talk to it",
        "`chatkeep serve` signs it, unless another client or a lost store holds the account's "
        "signing keys: then give the bot a new account that nothing else logs in to",
    )
