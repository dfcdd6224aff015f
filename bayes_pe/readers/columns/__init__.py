"""Flat columns, which is all that the layers above know of any format."""
