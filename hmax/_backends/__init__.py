"""What carries out the layers: plain arrays, or the compiled core."""
