"""`weir generate tests` and `weir schema edit`."""
