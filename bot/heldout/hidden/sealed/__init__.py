"""The set as it is stored: key, lock, blob and stores."""
