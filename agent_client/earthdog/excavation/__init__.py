"""Agents for the excavation task."""
