"""Plans a site: where motes and gateways go, and what to expect of them."""
