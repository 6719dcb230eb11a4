"""Editions as they come: from a text with layout, notes and markup to clean passages, and back."""
