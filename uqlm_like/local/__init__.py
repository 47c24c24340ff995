"""Models that run in this process. Importing torch is left until one is first used."""
