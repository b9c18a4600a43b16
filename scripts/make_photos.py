"""Collect hmax/data/photos from openly licensed packages. hmax/data/CREDITS.md has the licences.

apt-get download gcompris-qt-data=3.1-2 lomiri-wallpapers-16.04=20.04.0-2
for package in *.deb; do dpkg-deb -x "$package" unpacked; done
python scripts/make_photos.py unpacked
"""

import io
import struct
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from PIL import Image

OUTPUT = Path(__file__).parents[1] / "hmax/data/photos"
LONGEST_SIDE = 900

PHOTOS = {
    "train/brick": "skimage:data/brick.png",
    "train/brushes": "lomiri:Picture_1A_by_freespace.jpg",
    "train/coffee": "skimage:data/coffee.png",
    "train/dam": "gcompris:renewable/dam2.webp",
    "train/dandelions": "lomiri:seeding_by_Clements_Engelhardt.jpg",
    "train/flower": "sklearn:datasets/images/flower.jpg",
    "train/grass": "skimage:data/grass.png",
    "train/great-wall": "gcompris:monuments/greatWall.webp",
    "train/handwriting": "skimage:data/text.png",
    "train/nail-clipper": "gcompris:tools/nailCutter.webp",
    "train/palace": "gcompris:monuments/zimniPalace.webp",
    "train/ridge": "lomiri:aitzgorri_by_Aitzol_Berasategi.jpg",
    "train/rocket": "skimage:data/rocket.jpg",
    "train/room": "lomiri:Wine_by_Jakkub_Mede.jpg",
    "train/solar-cooker": "gcompris:renewable/solar1.webp",
    "train/stream": "lomiri:life_by_Aitzol_Berasategi.jpg",
    "train/volleyball": "gcompris:others/volleyball.webp",
    "train/windmill": "gcompris:renewable/windmill.webp",
    "test/cutters": "gcompris:tools/sideCutter1.webp",
    "test/fig": "lomiri:Picture_0B_by_freespace.jpg",
    "test/gravel": "skimage:data/gravel.png",
    "test/moose": "gcompris:animals/moose.webp",
    "test/pagoda": "sklearn:datasets/images/china.jpg",
    "test/pan": "gcompris:others/pan.webp",
    "test/peaks": "lomiri:picosdeeuropa_by_Aitzol_Berasategi.jpg",
    "test/pisa": "gcompris:monuments/leaningTowerOfPisa.webp",
    "test/sun-grill": "gcompris:renewable/solar2.webp",
    "test/sunset": "lomiri:sunset_by_Aitzol_Berasategi.jpg",
}


def qt_resources(archive: Path) -> Iterator[tuple[str, bytes]]:
    """The uncompressed files of a Qt .rcc archive, each named by its folder and its own name."""
    content = archive.read_bytes()
    tree, data, names = struct.unpack_from(">3I", content, 8)

    def walk(node: int, folder: str) -> Iterator[tuple[str, bytes]]:
        at, flags, n_children, first = struct.unpack_from(">IHII", content, tree + 22 * node)
        (length,) = struct.unpack_from(">H", content, names + at)
        name = content[names + at + 6 : names + at + 6 + 2 * length].decode("utf-16-be")
        if flags == 2:
            for child in range(first, first + n_children):
                yield from walk(child, name)
        elif flags == 0:
            (size,) = struct.unpack_from(">I", content, data + first)
            yield f"{folder}/{name}", content[data + first + 4 : data + first + 4 + size]

    return walk(0, "")


def main(unpacked: Path) -> None:
    gcompris = {}
    for activity in "categorization", "explore_world_animals":
        gcompris.update(qt_resources(unpacked / f"usr/share/gcompris-qt/rcc/{activity}.rcc"))

    for name, source in PHOTOS.items():
        package, path = source.split(":")
        if package == "gcompris":
            content = gcompris[path]
        elif package == "lomiri":
            content = (unpacked / "usr/share/backgrounds" / path).read_bytes()
        else:
            content = (files(package) / path).read_bytes()
        photo = Image.open(io.BytesIO(content)).convert("L")
        photo.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
        target = OUTPUT / f"{name}.jpg"
        target.parent.mkdir(parents=True, exist_ok=True)
        Image.frombytes("L", photo.size, photo.tobytes()).save(target, quality=88, optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
