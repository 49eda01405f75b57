"""Telegram. Importing this package loads no SDK; its modules do."""
