"""Encoders, captioners, discriminators and their checkpoints."""
