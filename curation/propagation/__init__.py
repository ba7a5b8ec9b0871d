"""What metadata may be inherited, decided by what each edge does. Pure functions over the `Graph` protocol."""
