"""Samplers. Only `nuts` compiles."""
