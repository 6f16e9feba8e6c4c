"""A fit as a dictionary, a table, text, pictures and a report."""
