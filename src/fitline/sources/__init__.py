"""Tables from files and from memory, as batches of columns with settled meanings."""
