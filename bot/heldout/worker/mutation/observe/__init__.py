"""What a test run reaches and leaves behind: lines, state and outside effects."""
