"""The data folder: the spool, which is the record of every run, and what is read from it."""
