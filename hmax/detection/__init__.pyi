from ._boxes import Detection as Detection
from ._detector import Detector as Detector
