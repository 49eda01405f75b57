"""Chat platforms, behind the one interface of `channels.contract`."""
