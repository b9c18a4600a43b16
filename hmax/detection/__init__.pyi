from ._boxes import Detection as Detection
from ._detector import Detector as Detector
from ._faces import detect_faces as detect_faces
