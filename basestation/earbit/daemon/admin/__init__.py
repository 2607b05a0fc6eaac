"""Setting a daemon up, and finding out why it does not run."""
