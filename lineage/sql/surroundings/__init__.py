"""What a script says beside its queries. It makes no edge, but two versions that differ in it give other data."""
