"""The engine, and the public classes that are presets over it."""
