"""Hidden cases drafted from what the code does today."""
