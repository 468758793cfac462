"""LLVM's assembler as a second opinion on operands: it must accept each instruction's disassembly."""

import re
import subprocess
from collections import defaultdict

from ptxlate.emulator.gpus import GPUS
from ptxlate.verifier.functions import functions_of

PROGRAM = "llvm-mc-22"
_COMPLAINT = re.compile(r"^<stdin>:\d+:\d+: (?:error|warning): (.*)\n\s*(.*)", re.M)
# These read only the low half of their literal, which LLVM may sign-extend. Its disassembler shows it whole.
_HALF_LITERAL = re.compile(r"(v_fma[am]k_f16 .*0x)ffff(?=\w{4})")


class Encodings:
    """The distinct instructions of many code objects, so that the assembler starts once for each GPU."""

    def __init__(self):
        self._by_arch = defaultdict(set)

    def add(self, data):
        for function in functions_of(data):
            self._by_arch[function.code.arch, function.gpu.wave_size].update(
                op.code for op in function.places
            )

    def rejected(self):
        """The assembler's complaints. The instructions are then forgotten."""
        found = []
        while self._by_arch:
            (arch, lanes), codes = self._by_arch.popitem()
            features = f"+wavefrontsize{lanes}" + ",+real-true16" * GPUS[arch].family.true16
            command = [PROGRAM, "-triple=amdgcn-amd-amdhsa", f"-mcpu={arch}", f"-mattr={features}"]
            text = "".join(f"[{','.join(map(hex, code))}]\n" for code in sorted(codes))
            listing = subprocess.run([*command, "--disassemble"], input=text, capture_output=True, text=True)
            again = subprocess.run(
                command, input=_HALF_LITERAL.sub(r"\1", listing.stdout), capture_output=True, text=True
            )
            complaints = _COMPLAINT.findall(listing.stderr + again.stderr)
            assert complaints or not (listing.returncode or again.returncode), listing.stderr + again.stderr
            found += [f"{arch}: {line}: {cause}" for cause, line in complaints]
        return found
