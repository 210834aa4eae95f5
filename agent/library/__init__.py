"""A person's daily use: history, search and recommendations."""
