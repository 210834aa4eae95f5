"""Losses and share rules: arrays in, arrays out."""
