"""Finding the parts of an answer or a source: pure functions of text."""
