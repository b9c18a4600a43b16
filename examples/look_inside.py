"""Follow one image through the layers, and look at the stock prototypes."""

import hmax

face = hmax.stimuli.render_head(identity=3, yaw=20, hair=True)
hmax.show.layers(face).savefig("layers.png", dpi=80)
hmax.show.prototypes().savefig("prototypes.png", dpi=80)
