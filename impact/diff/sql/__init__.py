"""Two folders of SQL: their statements in order, and every other file by its hash."""
