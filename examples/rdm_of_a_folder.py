"""From a folder of stimuli to an RDM: four people, each in five views."""

from pathlib import Path

from PIL import Image

import hmax

# Your own folder goes here.
folder = Path("heads")
folder.mkdir(exist_ok=True)
for view, yaw in enumerate([-80, -40, 0, 40, 80]):
    for person in range(4):
        head = hmax.stimuli.render_head(person, yaw=yaw)
        Image.fromarray(head).save(folder / f"view{view}_person{person}.png")

rdm = hmax.rdm(folder, layer="c2", metric="correlation")
rdm.save("rdm.mat", overwrite=True)
hmax.show.rdm(rdm).savefig("rdm.png", dpi=80)
