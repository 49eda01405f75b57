"""Settings, from the environment or from `.env` in the working folder."""

import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from channels.contract import Platform, Variable
from gateway import userkeys
from gateway.errors import BadSetting
from gateway.platforms import PLATFORMS
from gateway.settings import proxies
from gateway.settings.envfile import (
    ENV_FILE,
    check_env_file,
    encoding_of,
    in_file,
    read_text,
    tidy,
    unreadable,
)
from gateway.settings.extractors import ExtractorConfig, read_extractors
from gateway.settings.prices import Prices
from gateway.settings.servers import ServerConfig, read_servers
from gateway.settings.types import (
    HOST,
    DatabaseUrl,
    Days,
    Dollars,
    Port,
    RedisUrl,
    Token,
    WebUrl,
    Word,
    WorkspaceId,
    absolute,
    shaped,
    sqlite_url,
    ungrouped,
)
from gateway.text.languages import LANGUAGES, code_of, find_language
from gateway.text.zones import find_zone

if TYPE_CHECKING:
    from sessionstore.records import Profile

_MIN_MASTER_KEY = 32

EngineName = Literal["mem0", "hindsight", "honcho"]


class Timing(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """In seconds. The defaults keep the promises that the docs state."""

    lease: PositiveFloat = 10
    poll: PositiveFloat = 1
    """How often SQL is asked for work that no wake-up announced."""
    tick: PositiveFloat = 30
    quiet: NonNegativeFloat = 300
    """A conversation is read for facts once it has been silent this long."""
    hold: NonNegativeFloat = 1.5
    """The wait for the rest of an album or a split paste."""
    typing_after: NonNegativeFloat = 0.5
    preview_every: PositiveFloat = 0.7
    retry: PositiveFloat = 1
    """The first pause after a failure. Later pauses are multiples of it."""
    tell_after: PositiveFloat = 20
    give_up_after: PositiveFloat = 900
    model_call: PositiveFloat | None = None
    """For all of one answer. Each provider has its own default."""
    tool_call: PositiveFloat = 60
    """For one call of an MCP server's tool, with any wait for the server."""
    tool_start: PositiveFloat = 30
    engine_search: PositiveFloat = 1.5
    """How long a reply waits for an outside memory engine's hits."""
    engine_call: Annotated[float, Field(gt=0, le=400)] = 120
    """For any other call to it."""
    alert_after: PositiveFloat = 60
    """How long a part is in trouble before the operator is told."""
    recovered_after: NonNegativeFloat = 300
    shutdown: NonNegativeFloat = 8


def _named(variable: str) -> Any:
    return Field(None, validation_alias=variable, repr=False)


def _field(variable: Variable) -> Any:
    secret = Annotated[SecretStr, shaped(*variable.shape)] if variable.shape else Token
    kind: Any = {"url": WebUrl, "flag": bool}.get(variable.kind, secret)
    return kind | None, _named(variable.name)


_VARIABLES = {v.name: v for platform in PLATFORMS.values() for v in platform.variables}
if TYPE_CHECKING:
    _PlatformFields = BaseSettings
else:
    _PlatformFields = create_model(
        "PlatformFields",
        __base__=BaseSettings,
        **{name.lower(): _field(variable) for name, variable in _VARIABLES.items()},
    )


class Settings(_PlatformFields):
    """Beside these, each variable of a platform is a field, such as `telegram_bot_token`."""

    model_config = SettingsConfigDict(
        env_prefix="CHATKEEP_", env_ignore_empty=True, extra="ignore", validate_by_name=True
    )

    home: Annotated[Path, AfterValidator(absolute)] = Field(
        default_factory=lambda: user_data_path("chatkeep", appauthor=False)
    )
    database_url: DatabaseUrl | None = Field(None, repr=False)
    keys_url: DatabaseUrl | None = Field(None, repr=False)
    master_key: SecretStr | None = None
    redis_url: RedisUrl | None = Field(None, repr=False)

    host: str = "127.0.0.1"
    port: Port = 8780
    webhook_host: str = "0.0.0.0"
    webhook_port: Port = 8781
    public_url: WebUrl | None = None
    admin_token: Token | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], Word] = "info"

    access: Annotated[Literal["approved", "open"], Word] = "approved"
    allow: Annotated[frozenset[str], NoDecode] = frozenset()
    operator: Annotated[frozenset[str], NoDecode] = frozenset()
    slack_consent: Annotated[Literal["opt-out", "opt-in"], Word] = "opt-out"
    self_erasure: bool = True
    user_rate_per_minute: NonNegativeInt = 20
    user_daily_tokens: NonNegativeInt = 1_000_000
    daily_tokens: NonNegativeInt = 20_000_000
    user_daily_usd: Dollars = 0
    daily_usd: Dollars = 0
    prices: Annotated[Prices, NoDecode] = Field(default_factory=dict)
    pace_sends: bool = True
    streaming: bool = True
    reminders: bool = True
    web: bool = False
    timezone: str = "UTC"
    language: str = "en"

    window_turns: Annotated[int, Field(ge=2)] = 40
    window_bytes: Annotated[int, Field(ge=256)] = 8192
    turn_ttl_days: Days = 30
    summary_ttl_days: Days = 365
    idle_ttl_days: Days = 365
    file_megabytes: Annotated[float, Field(ge=0, le=1_000_000)] = 100
    import_megabytes: Annotated[float, Field(ge=0, le=1_000_000)] = 200
    trace_hours: Annotated[float, Field(ge=0, le=24 * 30)] = 48

    provider: Annotated[Literal["anthropic", "openai"], Word] = "anthropic"
    model: str = "claude-sonnet-5-6"
    background_model: str = "claude-haiku-5-5"
    system_prompt: str | None = None
    system_prompt_file: Annotated[Path, AfterValidator(absolute)] | None = None
    max_model_calls: PositiveInt = 100
    max_background_calls: PositiveInt = 8
    embedding_model: str | None = None
    embed_replies: bool = False
    index_megabytes: PositiveInt = 512
    transcription_url: WebUrl | None = None
    transcription_model: str = "whisper-1"
    transcription_key: Token | None = None
    mcp_file: Annotated[Path, AfterValidator(absolute)] | None = None
    memory_engine: Annotated[EngineName, Word] | None = None
    memory_engine_url: WebUrl | None = Field(None, repr=False)
    memory_engine_key: Token | None = None
    mem0_file: Annotated[Path, AfterValidator(absolute)] | None = None
    extractors_file: Annotated[Path, AfterValidator(absolute)] | None = None

    anthropic_api_key: Token | None = _named("ANTHROPIC_API_KEY")
    anthropic_base_url: WebUrl | None = _named("ANTHROPIC_BASE_URL")
    anthropic_workspace_id: WorkspaceId | None = _named("ANTHROPIC_WORKSPACE_ID")
    openai_api_key: Token | None = _named("OPENAI_API_KEY")
    openai_base_url: WebUrl | None = _named("OPENAI_BASE_URL")

    timing: Annotated[Timing, NoDecode] = Timing()

    @classmethod
    def load(cls) -> Self:
        """Also exports the file's proxies to the process. Raises BadSetting."""
        check_env_file()
        proxies.adopt(in_file())
        return cls.read(ENV_FILE)

    @classmethod
    def read(cls, env_file: Path | None, **overrides: Any) -> Self:
        """Like `load`, but it passes over lines that are no setting."""
        try:
            encoding = encoding_of(env_file) if env_file else None
            return cls(_env_file=env_file, _env_file_encoding=encoding, **overrides)
        except ValidationError as error:
            raise BadSetting(variable_of(str(error.errors()[0]["loc"][0])), why(error)) from None
        except (OSError, UnicodeError) as error:
            raise BadSetting(str(ENV_FILE), unreadable(error)) from None

    @cached_property
    def allowed_groups(self) -> frozenset[str]:
        return frozenset(map(userkeys.for_access, filter(userkeys.is_group, self.allow)))

    @property
    def file_bytes(self) -> int:
        return int(self.file_megabytes * 1_000_000)

    @property
    def has_model(self) -> bool:
        return self.provider == "openai" or self.anthropic_api_key is not None

    @property
    def has_platform(self) -> bool:
        return any(map(self.variables_of, PLATFORMS.values()))

    @property
    def data_url(self) -> str:
        return self.database_url or sqlite_url(self.home / "data.db")

    @property
    def key_store_url(self) -> str:
        if self.data_url.startswith("sqlite"):
            return self.keys_url or sqlite_url(self.home / "keys.db")
        return self.keys_url or self.data_url

    @cached_property
    def persona(self) -> str | None:
        if self.system_prompt_file is None:
            return self.system_prompt
        try:
            return read_text(self.system_prompt_file)
        except (OSError, UnicodeError) as error:
            raise BadSetting("CHATKEEP_SYSTEM_PROMPT_FILE", unreadable(error)) from None

    @cached_property
    def mcp_servers(self) -> dict[str, ServerConfig]:
        """Raises BadSetting. Commands that call no tool never read the file."""
        return read_servers(self.mcp_file) if self.mcp_file else {}

    @cached_property
    def extractors(self) -> tuple[ExtractorConfig, ...]:
        """Raises BadSetting. Commands that find no facts never read the file."""
        return read_extractors(self.extractors_file) if self.extractors_file else ()

    def variables_of(self, platform: Platform) -> dict[str, str]:
        """With secrets revealed. Empty where the platform is not in use."""
        given = {v.name: value for v in platform.variables if (value := self._value_of(v.name))}
        return given if platform.token.name in given else {}

    def _value_of(self, variable: str) -> str | None:
        value: SecretStr | str | bool | None = getattr(self, variable.lower())
        if isinstance(value, bool):
            return str(value).lower()
        return reveal(value) if isinstance(value, SecretStr) else value

    def zone_of(self, profile: "Profile") -> ZoneInfo:
        return ZoneInfo(profile.timezone or profile.platform_timezone or self.timezone)

    @model_validator(mode="before")
    @classmethod
    def _tidied(cls, given: dict[str, Any]) -> dict[str, Any]:
        tidied = {name: tidy(v) if isinstance(v, str) else v for name, v in given.items()}
        return {name: value for name, value in tidied.items() if value != ""}

    @field_validator("*", mode="before")
    @classmethod
    def _plain_number(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        kinds = get_args(kind) or (kind,)
        if isinstance(value, str) and (int in kinds or float in kinds):
            return ungrouped(value, whole=int in kinds)
        return value

    @field_validator("home")
    @classmethod
    def _folder(cls, home: Path) -> Path:
        if os.path.isfile(home):  # noqa: PTH113 (Path.is_file raises where it may not look)
            raise ValueError("must be a folder")
        return home

    @field_validator("host", "webhook_host")
    @classmethod
    def _bare_host(cls, host: str) -> str:
        if not re.fullmatch(HOST, host := host.strip("[]")):
            raise ValueError("must be an address with no port, such as 127.0.0.1")
        return host

    @field_validator("public_url")
    @classmethod
    def _fit_for_sign_in(cls, url: str | None) -> str | None:
        if url and not re.match(r"https:|http://(localhost|127\.0\.0\.1|\[::1\])([:/]|$)", url):
            raise ValueError("must start with https://, unless it is on localhost")
        if url and re.search(r"[?#@{}\s]", url):
            raise ValueError("must be a plain address, such as https://bot.example.com")
        return url

    @field_validator("timing", mode="before")
    @classmethod
    def _from_json(cls, timing: Any) -> Any:
        try:
            return json.loads(timing) if isinstance(timing, str) else timing
        except ValueError:
            raise ValueError('must be JSON, such as {"quiet": 60}') from None

    @field_validator("allow", "operator", mode="before")
    @classmethod
    def _user_keys(cls, listed: Any, info: ValidationInfo) -> frozenset[str]:
        keys = re.findall(r"[^\s,;]+", listed) if isinstance(listed, str) else listed
        return frozenset(userkeys.parse(key, workspaces=info.field_name == "allow") for key in keys)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if zone := name if name == "UTC" else find_zone(name):
            return zone
        raise ValueError("must be a time zone, such as Europe/Berlin")

    @field_validator("language")
    @classmethod
    def _language_code(cls, name: str) -> str:
        if code := find_language(name) or code_of(name):
            return code
        raise ValueError(f"must be a language's code, such as one of {', '.join(LANGUAGES)}")

    @field_validator("master_key")
    @classmethod
    def _long_enough(cls, listed: SecretStr | None) -> SecretStr | None:
        if listed is None:
            return None
        if min(len(key.strip()) for key in listed.get_secret_value().split(",")) < _MIN_MASTER_KEY:
            raise ValueError(
                f"must have {_MIN_MASTER_KEY} random characters or more; "
                "make one with `openssl rand -base64 32`"
            )
        return listed

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, variable in _VARIABLES.items():
            if (
                (needs := variable.needs)
                and self._value_of(name)
                and not any(map(self._value_of, needs))
            ):
                choice = " or ".join(f"{need} ({_VARIABLES[need].purpose})" for need in needs)
                raise BadSetting(name, f"needs {choice if len(needs) > 1 else needs[0]}")
        if self.provider == "openai":
            if "model" not in self.model_fields_set:
                raise BadSetting("CHATKEEP_PROVIDER", "openai needs CHATKEEP_MODEL")
            if "background_model" not in self.model_fields_set:
                self.background_model = self.model
            if self.web:
                raise BadSetting(
                    "CHATKEEP_WEB",
                    "is Claude's own search and fetch, which CHATKEEP_PROVIDER=openai lacks: "
                    "turn it off, and let an MCP server that searches or fetches fill the role",
                )
        if self.memory_engine:
            needed = "mem0_file" if self.memory_engine == "mem0" else "memory_engine_url"
            if not getattr(self, needed):
                raise BadSetting("CHATKEEP_MEMORY_ENGINE", f"needs {variable_of(needed)}")
        _ = self.persona
        return self


def variable_of(field: str) -> str:
    known = Settings.model_fields.get(field)
    if known is None:
        return field.upper()
    return str(known.validation_alias or f"CHATKEEP_{field.upper()}")


def why(error: ValidationError) -> str:
    """The first fault, without the value."""
    fault = error.errors()[0]
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return ": ".join([*map(str, fault["loc"][1:]), message])


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
