"""The contract that models share, and a folder for each built-in one."""
