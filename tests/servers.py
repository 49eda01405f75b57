"""Real PostgreSQL, PgBouncer and Redis servers, on loopback for as long as a test needs them.

Each keeps its port and its files across `stop` and `start`, so a fault test can take one away
from a running gateway and bring it back.
"""

import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, Self

import psycopg
import pytest
import redis

HOST = "127.0.0.1"
_PATIENCE_SECONDS = 60
_BELOW_EPHEMERAL_PORTS = range(10_000, 32_768)


def free_port() -> int:
    """A port that the system chose could go to any outgoing connection before it is used."""
    while True:
        port = secrets.choice(_BELOW_EPHEMERAL_PORTS)
        with suppress(OSError), socket.socket() as probe:
            probe.bind((HOST, port))
            return port


def missing(what: str) -> NoReturn:
    """Skips the test, except in CI, where a skip would go unseen."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def program(name: str, package: str) -> str:
    """Its path."""
    # Debian keeps PostgreSQL's server programs off the PATH, and /usr/sbin off a user's.
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), reverse=True)
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    found = found or next(map(str, debian), None)
    return found or missing(f"{name} is not installed: install the {package} package")


class Server(ABC):
    """As a context manager, it starts on entry, and on exit stops and deletes its files."""

    _stop_signal = signal.SIGINT

    def __init__(self) -> None:
        # Not under pytest's folder, which an unprivileged server could not enter.
        self.folder = Path(tempfile.mkdtemp(prefix=f"chatkeep-{type(self).__name__.lower()}-"))
        self.port = free_port()
        self._process: subprocess.Popen[bytes] | None = None
        self._account: dict[str, Any] = {}

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        """Returns once the server answers. Does nothing if it is running."""
        if self._process:
            return
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                self._command(), cwd=self.folder, stdout=output, stderr=output, **self._account
            )
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()}")
            time.sleep(0.02)

    def stop(self) -> None:
        """Drops every client without waiting for it."""
        if process := self._process:
            self._process = None
            process.send_signal(self._stop_signal)
            process.wait(_PATIENCE_SECONDS)

    def restart(self) -> None:
        self.stop()
        self.start()

    def _drop_root(self) -> None:
        """For a server that refuses to run as root."""
        if os.geteuid() == 0:
            shutil.chown(self.folder, "nobody")
            self._account = {"user": "nobody", "extra_groups": []}

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _answers(self) -> bool: ...


class PostgreSQL(Server):
    def __init__(self, *, durable: bool = False) -> None:
        """`durable` syncs each commit to disk, as a benchmark should. A restart needs no sync."""
        self._initdb = program("initdb", "postgresql")
        self._durable = durable
        super().__init__()
        self._drop_root()

    def url(self, database: str) -> str:
        return f"postgresql://chatkeep@{HOST}:{self.port}/{database}"

    def create_database(self, like: str = "template1") -> str:
        """The URL of a new database: empty, or a copy of the one at the URL `like`."""
        name = f"test_{secrets.token_hex(6)}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        return self.url(name)

    def drop_database(self, url: str) -> None:
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _execute(self, statement: str) -> None:
        with psycopg.connect(self.url("postgres"), autocommit=True, connect_timeout=5) as admin:
            admin.execute(statement)

    def _command(self) -> list[str]:
        cluster = self.folder / "cluster"
        if not cluster.exists():
            options = ["--username=chatkeep", "--auth=trust", "--encoding=UTF8", "--locale=C"]
            subprocess.run(
                [self._initdb, *options, "--no-sync", cluster],
                cwd=self.folder,
                check=True,
                stdout=subprocess.DEVNULL,
                **self._account,
            )
        settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "fsync": "on" if self._durable else "off",
            "max_connections": 200,
        }
        postgres = Path(self._initdb).resolve().with_name("postgres")
        return [str(postgres), "-D", str(cluster), *(f"--{k}={v}" for k, v in settings.items())]

    def _answers(self) -> bool:
        try:
            self._execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True


class PgBouncer(Server):
    """In transaction mode, in front of every database of a PostgreSQL."""

    _stop_signal = signal.SIGTERM

    def __init__(self, behind: PostgreSQL) -> None:
        self._program = program("pgbouncer", "pgbouncer")
        self._behind = behind
        super().__init__()
        self._drop_root()

    def _command(self) -> list[str]:
        settings = self.folder / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\n* = host={HOST} port={self._behind.port} user=chatkeep\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        )
        return [self._program, str(settings)]

    def _answers(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


class Relay:
    """Passes TCP on to a port. While `flowing` is clear, connections stay open and say nothing."""

    def __init__(self, port: int) -> None:
        self.flowing = threading.Event()
        self.flowing.set()
        self._target = port
        self._listener = socket.create_server((HOST, 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.flowing.set()
        for each in self._sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                pair = self._listener.accept()[0], socket.create_connection((HOST, self._target))
                self._sockets += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(65_536)) and self.flowing.wait():
                sink.sendall(data)
            self.flowing.wait()
            sink.shutdown(socket.SHUT_WR)


def through(port: int, url: str) -> str:
    """The same database, reached by another port."""
    return re.sub(r":\d+/", f":{port}/", url)


class Redis(Server):
    """It saves nothing, so a restart also empties it."""

    def __init__(self, *, cluster: bool = False) -> None:
        self._program = program("redis-server", "redis-server")
        super().__init__()
        self.bus_port = free_port() if cluster else None

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}/0"

    def flush(self) -> None:
        with redis.from_url(self.url) as client:
            client.flushall()

    def _command(self) -> list[str]:
        command = [self._program, "--bind", HOST, "--port", str(self.port), "--save", ""]
        if self.bus_port:
            command += ["--cluster-enabled", "yes", "--cluster-port", str(self.bus_port)]
        return command

    def _answers(self) -> bool:
        try:
            with redis.from_url(self.url) as client:
                return bool(client.ping())
        except redis.ConnectionError:
            return False


class Hindsight(Server):
    """With no LLM, so it keeps each exchange as it is. `make engines` installs it."""

    VENV = Path(__file__).parents[1] / ".venv-hindsight"
    _stop_signal = signal.SIGTERM

    def __init__(self, database_url: str, *, traces: bool = False) -> None:
        super().__init__()
        self.url = f"http://{HOST}:{self.port}"
        settings = {
            "DATABASE_URL": database_url,
            "LLM_PROVIDER": "none",
            "LLM_TRACE_ENABLED": str(traces),
            "RERANKER_PROVIDER": "rrf",
            "EMBEDDINGS_PROVIDER": "onnx",
            "EMBEDDINGS_ONNX_MODEL_ID": "Xenova/all-MiniLM-L6-v2",
            "EMBEDDINGS_ONNX_FILE": "onnx/model_quantized.onnx",
            "EMBEDDINGS_ONNX_QUERY_PREFIX": "",
            "EMBEDDINGS_ONNX_PASSAGE_PREFIX": "",
            "SEMANTIC_MIN_SIMILARITY": "0",
        }
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("HINDSIGHT_")}
        offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "OTEL_SDK_DISABLED": "true"}
        ours = {f"HINDSIGHT_API_{name}": value for name, value in settings.items()}
        self._account = {"env": inherited | offline | ours}

    def _command(self) -> list[str]:
        return [str(self.VENV / "bin/hindsight-api"), "--host", HOST, "--port", str(self.port)]

    def _answers(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0
