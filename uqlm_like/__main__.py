"""`python -m uqlm_like`."""

from uqlm_like.cli.main import main

main()
