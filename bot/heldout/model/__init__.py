"""The plain types that the layers share."""
