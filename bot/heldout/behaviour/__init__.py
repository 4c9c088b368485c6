"""Recording the calls that a suite makes, and varying them."""
