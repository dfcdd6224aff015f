"""Several families of members on the same examples."""
