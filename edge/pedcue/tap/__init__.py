"""A Unix socket through which the fitting page sees what the running service sees."""
