from tests.scenarios.conftest import claude, slack, telegram

__all__ = ["claude", "slack", "telegram"]
