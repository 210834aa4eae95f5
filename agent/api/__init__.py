"""The local JSON API, for the page, the commands and people's own scripts."""

PREFIX = "/api/v1/"
