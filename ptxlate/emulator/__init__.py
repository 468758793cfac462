"""An emulator of AMD GPU machine code. It knows nothing of PTX or of the compiler."""

from ptxlate.emulator.counts import Counts
from ptxlate.emulator.image import Image
from ptxlate.emulator.machine import RESIDENT_THREADS, Machine

__all__ = ["RESIDENT_THREADS", "Counts", "Image", "Machine"]
