"""One module for each subcommand; `earbit_tools.main` lists them."""
