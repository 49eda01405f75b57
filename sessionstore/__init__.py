"""Sealed, durable storage for sessions, on SQLite or PostgreSQL."""
