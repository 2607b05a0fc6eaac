"""Short sounds: when each reached the motes, and what that says about its place."""
