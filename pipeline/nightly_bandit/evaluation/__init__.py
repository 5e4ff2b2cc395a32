"""Offline estimates from the logs, the search for settings, and the live comparison."""
