"""Whatever the user gives, opened as one table with its plan."""
