"""Guided set-up, and diagnosis. Both must work on settings that would stop every other command."""
