"""Executes a nest over shadow memory, and records what it did to every cell."""
