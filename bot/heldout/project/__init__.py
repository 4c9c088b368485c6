"""A project under test: its interpreter, its versions, their installs and copies of them."""
