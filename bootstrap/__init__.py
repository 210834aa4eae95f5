"""The service that introduces peers."""
