"""The demo and the reproductions of both papers."""
