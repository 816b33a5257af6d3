"""The HTTP port: the status page, STOW-RS, metrics and health."""
