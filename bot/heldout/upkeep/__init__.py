"""Care of the hidden set: audit, calibration and rotation."""
