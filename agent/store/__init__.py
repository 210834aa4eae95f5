"""A member's state on disk."""
