"""Tallying in bounded memory."""
