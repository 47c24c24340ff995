"""The public classes. Each builds a recipe, and runs it through the engine."""
