"""Learn prototypes from faces, see what they respond to, and classify with them."""

import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import hmax

plain_faces = hmax.stimuli.faces(40, "plain", split="train", random_state=0)
model = hmax.learn(plain_faces, hmax.HMAX(n_prototypes=64, patch_size=7, random_state=0))

faces = hmax.stimuli.faces(60, "cluttered", split="test", random_state=1)
scenes = hmax.stimuli.scene_crops(60, split="test", random_state=1)
images, is_face = np.concatenate([faces, scenes]), np.repeat([True, False], 60)
hmax.show.matches(images, model=model).savefig("matches.png", dpi=80)

svm = make_pipeline(StandardScaler(), LinearSVC())
print(f"Accuracy: {cross_val_score(svm, model.transform(images), is_face).mean():.2f}")
