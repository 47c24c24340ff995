"""The `uqlm-like` command. Each subcommand has its own module."""
