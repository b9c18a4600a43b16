"""The one way in for images: sources, decoding and preparation."""
