"""Readers, the catalogue, splits and generated data."""
