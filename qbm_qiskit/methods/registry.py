"""The built-in methods that `Auto` and `Measured` stand on. A new one is a folder and a line here.

That line makes it `qq.Name`, offers its `presets` by name to `solve`, `compare`, `sweep` and the
command line, and shows it to `Auto` if it is a `Candidate`.
"""

from .aer import AerDensityMatrix as AerDensityMatrix
from .blocks import BlockClusters as BlockClusters
from .cavity import Cavity as Cavity
from .clusters import Clusters as Clusters
from .clusters import LinkedClusters as LinkedClusters
from .exact import Exact as Exact
from .meanfield import MeanField as MeanField
from .meanfield import Plefka as Plefka
from .montecarlo import GibbsSampler as GibbsSampler
from .montecarlo import MonteCarlo as MonteCarlo
from .tensors import TensorNetwork as TensorNetwork
from .typicality import Typicality as Typicality
