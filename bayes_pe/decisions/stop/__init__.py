"""When to stop asking for votes on an example. Start at `choose.py`."""
