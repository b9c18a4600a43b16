from . import stimuli as stimuli
from .files.images import read_image as read_image
from .files.models import load as load
from .files.models import save as save
from .files.patches import read_patches as read_patches
from .files.patches import write_patches as write_patches
from .layers.filters import CustomFilters as CustomFilters
from .layers.filters import GaborFilters as GaborFilters
from .layers.filters import GaussianFilters as GaussianFilters
from .layers.presets import Band as Band
from .layers.presets import Preset as Preset
from .layers.presets import get_preset as get_preset
from .layers.runtime import kernel_info as kernel_info
from .models.classifier import HMAXClassifier as HMAXClassifier
from .models.learned import HMAX as HMAX
from .models.standard import StandardHMAX as StandardHMAX

__version__: str
