"""Text, JSON, Parquet, workbooks, frames and evaluation logs, each as a table of columns."""
