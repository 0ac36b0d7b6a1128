"""What comes next, as a pure function of a plan and of what has been recorded."""
