"""A real Synapse, and people who use it."""
