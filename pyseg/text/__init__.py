"""Text: its characters, the gaps between them, and the ids that a model reads."""
