"""Where a table starts and ends among the rows of a text or a sheet."""
