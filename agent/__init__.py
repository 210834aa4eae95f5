"""A user's agent: its core, exchange loop, history, local API and page."""
