"""The web page and the REST API. They need the `serve` extra."""
