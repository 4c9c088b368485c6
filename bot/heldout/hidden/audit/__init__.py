"""How much wrong code the set would let through."""
