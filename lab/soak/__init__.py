"""Real daemons under random kills for a long time, to see that nothing leaks and nothing is lost."""
