"""deploy/, checked by the tools that will read it. No image is built and no unit is started."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest

from gateway.settings import Settings
from gateway.setup.configuration import FIELDS
from tests.fakes.chat_service import ADA, FOREVER, Refusal
from tests.fakes.claude import FakeClaude
from tests.fakes.telegram import FakeTelegram
from tests.harness import PROGRAM, Bot, eventually, settings_from
from tests.servers import program

ROOT = Path(__file__).parent.parent
DEPLOY = ROOT / "deploy"
SECRETS = {
    "CHATKEEP_MASTER_KEY": "m" * 64,
    "CHATKEEP_ADMIN_TOKEN": "a" * 64,
    "POSTGRES_PASSWORD": "p" * 64,
}


def run(*command, **how):
    return subprocess.run(command, capture_output=True, text=True, **how)


def passes(*command):
    done = run(*command)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def compose_program():
    if shutil.which("docker") and run("docker", "compose", "version").returncode == 0:
        return ["docker", "compose"]
    found = program("docker-compose", "docker-compose (version 2.23 or later)")
    if run(found, "version", "--short").stdout.startswith("1."):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("docker-compose 1 is too old")
    return [found]


@pytest.fixture
def compose(compose_program, tmp_path):
    """In a copy, so that the developer's own .env is neither needed nor read."""
    shutil.copytree(DEPLOY, tmp_path / "deploy")

    def configuration(name, **variables):
        lines = [f"{variable}={value}\n" for variable, value in variables.items()]
        (tmp_path / ".env").write_text((ROOT / ".env.example").read_text() + "".join(lines))
        options = ["--env-file", ".env", "-f", f"deploy/{name}", "config", "--format", "json"]
        environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        return run(*compose_program, *options, cwd=tmp_path, env=environment)

    return configuration


def services(done):
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_one_container_keeps_its_store_on_a_volume_whatever_env_says(compose):
    (service,) = services(compose("compose.yaml", CHATKEEP_HOME="/on/the/host")).values()
    home = settings_from(service["environment"]).home
    assert str(home) in [volume["target"] for volume in service["volumes"]]
    assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]


def test_replicas_share_everything_and_keep_the_keys_apart(compose):
    done = compose("compose.replicas.yaml", **SECRETS)
    found = services(done)
    first, second = (settings_from(found[f"chatkeep-{n}"]["environment"]) for n in (1, 2))
    assert first == second
    assert first.master_key and first.admin_token and first.redis_url
    assert first.data_url != first.key_store_url
    key_database = first.key_store_url.rpartition("/")[2]
    assert f"CREATE DATABASE {key_database};" in done.stdout
    assert "ports" not in found["postgres"] | found["redis"]


@pytest.mark.parametrize("missing", SECRETS)
def test_replicas_do_not_start_without_a_shared_secret(compose, missing):
    done = compose("compose.replicas.yaml", **SECRETS | {missing: ""})
    assert done.returncode != 0
    assert missing in done.stderr


def test_the_example_settings_are_real_and_valid(tmp_path):
    example = re.sub(r"(?m)^#(?=[A-Z_]+=)", "", (ROOT / ".env.example").read_text())
    assert set(re.findall(r"(?m)^(\w+)=", example)) - FIELDS.keys() == {
        "POSTGRES_PASSWORD",
        "HTTPS_PROXY",
        "NO_PROXY",
    }
    defaults = re.findall(r"(\w+)=(.+)", example.split("the defaults.")[1].split("\n\n")[0])
    assert defaults
    for variable, value in defaults:
        assert value == str(Settings.model_fields[FIELDS[variable]].default)
    assert settings_from(dict(re.findall(r"(?m)^(\w+)=(.*)", example))).allow


def test_the_build_context_holds_what_the_dockerfile_copies_and_no_more():
    copies = re.findall(r"(?m)^COPY (?!--from)(.+) \S+$", (DEPLOY / "Dockerfile").read_text())
    copied = {source for sources in copies for source in sources.split()}
    rules = re.findall(r"(?m)^[^#\n].*", (ROOT / ".dockerignore").read_text())
    assert rules[0] == "*"
    assert copied == {rule[1:] for rule in rules if rule.startswith("!")}
    assert [source for source in copied if not (ROOT / source).exists()] == []


async def test_the_images_health_check_follows_readiness(tmp_path):
    check = re.search(r'CMD (\["python".*)', (DEPLOY / "Dockerfile").read_text())[1]

    async def exits_with(code):
        environment = os.environ | {"CHATKEEP_PORT": str(bot.server.admin_port)}
        done = await asyncio.to_thread(run, sys.executable, *json.loads(check)[1:], env=environment)
        return done.returncode == code and done.stdout

    async with FakeTelegram() as telegram:
        telegram.fail("getUpdates", Refusal("Conflict: other getUpdates request", 409), FOREVER)
        async with Bot(tmp_path, telegram) as bot:
            assert "telegram" in await eventually(lambda: exits_with(1))
            telegram.heal()
            assert '"ready":true' in await eventually(lambda: exits_with(0))


def test_the_unit_is_valid_and_hardened(tmp_path):
    analyze = program("systemd-analyze", "systemd")
    unit = tmp_path / "chatkeep.service"
    installed = "/opt/chatkeep/bin/chatkeep"
    unit.write_text((DEPLOY / unit.name).read_text().replace(installed, PROGRAM))
    # A misspelt directive is only a remark, and leaves the exit code at 0.
    assert unit.name not in passes(analyze, "verify", unit).stderr
    # The threshold is in tenths, on a scale from 0 (safest) to 10.
    passes(analyze, "security", "--offline=true", "--threshold=20", unit)


def test_the_alerts_fire_when_they_should():
    promtool = program("promtool", "prometheus")
    passes(promtool, "check", "rules", DEPLOY / "alerts.yaml")
    passes(promtool, "test", "rules", DEPLOY / "alerts.test.yaml")
    for alert in re.findall(r"alert: (\w+)", (DEPLOY / "alerts.yaml").read_text()):
        assert alert in (DEPLOY / "alerts.test.yaml").read_text()


async def test_the_alerts_and_the_manual_name_only_metrics_that_are_exported(tmp_path):
    async with FakeTelegram() as telegram, FakeClaude() as claude:  # noqa: SIM117
        async with Bot(tmp_path, telegram, claude) as bot:
            await bot.ask(telegram, ADA, "hello")
            async with aiohttp.request("GET", f"{bot.url}/metrics") as response:
                metrics = await response.text()
    exported = set(re.findall(r"\bchatkeep_\w+", metrics))
    for file in (DEPLOY / "alerts.yaml", ROOT / "docs" / "operating.md"):
        assert set(re.findall(r"\bchatkeep_\w+", file.read_text())) - exported == set()
    rules = (DEPLOY / "alerts.yaml").read_text()
    for metric, parts in re.findall(r'(chatkeep_\w+)\{part=~?"(.+?)"', rules):
        for part in set(parts.split("|")) - {"slack", "matrix", "redis"}:
            assert f'{metric}{{part="{part}"}}' in metrics
    assert 'outcome="sent"' in metrics
