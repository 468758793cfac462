"""What the examples share: the choice of a device, and the comparison with NumPy."""

import argparse
import sys
from pathlib import Path

import numpy as np

import ptxlate

HERE = Path(__file__).parent


def run(main, description, emulator="emu:gfx1100"):
    """Call `main` with the device that the command line names: by default an AMD GPU, else `emulator`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", help=f"hip, emu:ARCH or cuda (default: an AMD GPU, else {emulator})")
    name = parser.parse_args().device
    try:
        device = ptxlate.open_device(name)
        if name is None and device.properties.emulated:
            device = ptxlate.open_device(emulator)
        with device:
            print(f"running on {device}")
            main(device)
    except ptxlate.PtxlateError as error:
        sys.exit(f"error: {error}")


def check(what, got, expected, tolerance):
    """Exit with status 1 unless the largest error, relative to the largest value, is within `tolerance`."""
    error = np.abs(got - expected).max() / np.abs(expected).max()
    if not error <= tolerance:
        sys.exit(f"{what}: DISAGREES with NumPy; error {error:.1e}, allowed {tolerance:.0e}")
    print(f"{what}: agrees with NumPy; error {error:.1e}, allowed {tolerance:.0e}")
