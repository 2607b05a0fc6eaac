"""Sites too large or too long to emulate: motes without audio, radios or processes."""
