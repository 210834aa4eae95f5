"""Messages, the array codec, versions and limits. No I/O."""
