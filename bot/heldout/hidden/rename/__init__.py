"""Preparing the amendment for a module, function, class or method that moves or gets a new name."""
