"""The whole chain on emulated motes: a scene, and the real daemon listening to it."""
