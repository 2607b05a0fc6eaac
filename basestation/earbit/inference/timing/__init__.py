"""When sounds reached the motes, and what that says about their places."""
