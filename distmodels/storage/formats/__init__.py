"""A reader for each kind of input file. Each says what a file holds, and streams some of its columns."""
