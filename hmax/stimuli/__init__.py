"""Stimuli that need no download: rendered heads and paperclips, and face-free photographs."""

from hmax.stimuli._faces import faces
from hmax.stimuli._paperclips import render_paperclip
from hmax.stimuli._render import render_head
from hmax.stimuli._scenes import photographs, scene_crops

__all__ = ["faces", "photographs", "render_head", "render_paperclip", "scene_crops"]
