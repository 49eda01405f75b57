"""The search engine behind recall. It knows texts, times and vectors, and nothing of storage."""
