"""Two versions of a project in, the changes between them out. Only `stored` uses Django."""
