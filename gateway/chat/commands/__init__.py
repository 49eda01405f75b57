"""Chat commands. They call no chat model and are not kept as turns, so they work on any budget."""
