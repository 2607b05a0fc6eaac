"""The `earbit` command."""
