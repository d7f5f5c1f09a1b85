"""The event log: written by agents, and read with no server."""
