"""The paper's model: one Pólya–Eggenberger urn."""
