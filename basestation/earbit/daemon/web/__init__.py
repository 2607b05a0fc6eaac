"""The live map and its JSON API. See docs/web.md."""
