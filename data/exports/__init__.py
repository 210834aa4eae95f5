"""Exports of a person's own history."""
