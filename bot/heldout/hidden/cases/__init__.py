"""Reading files of cases, without running them."""
