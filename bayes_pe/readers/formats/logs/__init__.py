"""The logs of evaluation tools, as one long table."""
