"""What the systems have in common. Start with `system.py`, which says what a system provides."""
