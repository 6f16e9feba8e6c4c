"""From a formula and a table to blocks of numbers, and from levels to coded columns."""
