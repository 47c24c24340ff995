"""Running a recipe: from prompts to scored rows, with or without a checkpoint."""
