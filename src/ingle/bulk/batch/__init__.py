"""`ingle batch`: from a file of rows to a file of results, which a later run can go on with."""
