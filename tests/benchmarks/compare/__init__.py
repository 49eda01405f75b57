"""Gives the same histories and questions to chatkeep, Mem0 and Hindsight."""
