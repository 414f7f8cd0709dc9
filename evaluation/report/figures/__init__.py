"""The figures of the report. Each function returns a matplotlib figure and writes nothing."""
