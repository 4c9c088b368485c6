"""Whether a case tells careful work from careless work."""
