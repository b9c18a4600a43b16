"""The layers of HMAX: presets and filters, and S1, C1, S2 and C2 on the compiled core."""
