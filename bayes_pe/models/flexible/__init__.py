"""The default model: a mixture of urns, tilted to fit the counts."""
