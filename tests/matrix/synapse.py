"""A real Synapse that talks to no other server. `make synapse` installs it."""

import hmac
import json
import signal
import socket
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx2

from tests.servers import HOST, Server, missing

VENV = Path(__file__).parents[2] / ".venv-synapse"
SERVER_NAME = "chatkeep.test:8448"
"""With a port, so that every id holds two colons."""
PASSWORD = "A password for tests"

_SECRET = "registers made-up people"
_OFTEN = {"per_second": 10_000, "burst_count": 10_000}


class Login(NamedTuple):
    user: str
    token: str
    device: str


class Synapse(Server):
    """The limit on messages is Synapse's own, and is lifted for each account that asks."""

    _stop_signal = signal.SIGKILL

    def __init__(self) -> None:
        if not (VENV / "installed").exists():
            missing("Synapse is not installed: run `make synapse`")
        super().__init__()
        self.url = f"http://{HOST}:{self.port}"
        self._http = httpx2.Client(base_url=self.url, trust_env=False, timeout=60)
        self._admin: Login | None = None

    def call(self, who: Login | None, method: str, *path: str, **request: Any) -> Any:
        """A path that is one piece is taken as it is. Others are under the client API."""
        quoted = "/".join(quote(piece, safe="") for piece in path)
        url = path[0] if path[0].startswith("/") else f"/_matrix/client/v3/{quoted}"
        headers = {"Authorization": f"Bearer {who.token}"} if who else {}
        if "json" in request:
            # httpx would refuse a lone surrogate before the server could.
            request["content"] = json.dumps(request.pop("json"))
        response = self._http.request(method, url, headers=headers, **request)
        assert response.status_code == 200, response.text
        return response.json() if "json" in response.headers["content-type"] else response.content

    def register(
        self, name: str, shown: str, *, admin: bool = False, limited: bool = False
    ) -> Login:
        path = "/_synapse/admin/v1/register"
        nonce = self.call(None, "GET", path)["nonce"]
        signed = "\0".join([nonce, name, PASSWORD, "admin" if admin else "notadmin"])
        account = {"username": name, "displayname": shown, "password": PASSWORD, "admin": admin}
        proof = {
            "nonce": nonce,
            "mac": hmac.new(_SECRET.encode(), signed.encode(), "sha1").hexdigest(),
        }
        login = _login(self.call(None, "POST", path, json=account | proof))
        if not (admin or limited):
            self._admin = self._admin or self.register("admin", "Admin", admin=True)
            lift = f"/_synapse/admin/v1/users/{login.user}/override_ratelimit"
            self.call(self._admin, "POST", lift, json={})
        return login

    def log_in(self, user: str) -> Login:
        """As a new device."""
        who = {"type": "m.id.user", "user": user}
        asked = {"type": "m.login.password", "identifier": who, "password": PASSWORD}
        return _login(self.call(None, "POST", "login", json=asked))

    def _command(self) -> list[str]:
        listener = {"port": self.port, "bind_addresses": [HOST], "type": "http", "tls": False}
        settings = {
            "server_name": SERVER_NAME,
            "listeners": [listener | {"resources": [{"names": ["client"]}]}],
            "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
            "signing_key": f"ed25519 a_test {'A' * 43}",
            "registration_shared_secret": _SECRET,
            "macaroon_secret_key": _SECRET,
            "bcrypt_rounds": 4,
            "max_upload_size": "100M",
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "send_federation": False,
            "report_stats": False,
            "url_preview_enabled": False,
            "push": {"enabled": False},
            "presence": {"enabled": False},
            "stats": {"enabled": False},
            "user_directory": {"enabled": False},
            "log_config": "log.json",
            "rc_login": dict.fromkeys(["address", "account", "failed_attempts"], _OFTEN),
            "rc_invites": dict.fromkeys(["per_room", "per_user", "per_issuer"], _OFTEN),
        }
        handlers = {"all": {"class": "logging.StreamHandler"}}
        log = {"version": 1, "handlers": handlers, "root": {"level": "ERROR", "handlers": ["all"]}}
        (self.folder / "log.json").write_text(json.dumps(log))
        (self.folder / "homeserver.yaml").write_text(json.dumps(settings))
        return [str(VENV / "bin/python"), "-m", "synapse.app.homeserver", "-c", "homeserver.yaml"]

    def _answers(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


def _login(answer: dict[str, str]) -> Login:
    return Login(answer["user_id"], answer["access_token"], answer["device_id"])
