"""The public results. They only delegate."""
