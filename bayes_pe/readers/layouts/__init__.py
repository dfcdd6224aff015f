"""How the rows of each layout become votes."""
