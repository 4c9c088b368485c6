"""Hidden cases for routes and commands, made from the public tests that reach them."""
