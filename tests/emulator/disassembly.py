"""Compares the emulator's reading of a code object with llvm-objdump's."""

import re
import subprocess
import tempfile

from ptxlate.codeobject.reader import read_code_object
from ptxlate.emulator.encoding.decoder import decode
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.gpus import GPUS
from ptxlate.emulator.semantics.bind import bind
from ptxlate.emulator.semantics.operands import Context

_LINE = re.compile(r"^\t(\w+)(.*?)\s*// ([0-9A-F]+):((?: [0-9A-F]{8})+)(?: <(\S+?)(?:\+(0x\w+))?>)?$", re.M)
_REGISTER = re.compile(
    r"\b(?:(?:[vsa]|ttmp)(?:\d+|\[\d+:\d+\])|(?:vcc|exec|flat_scratch)(?:_lo|_hi)?|m0|src_\w+)"
)
_HALF = re.compile(r"v\d+\.[hl]")
_CONSTANT = re.compile(r"(?<![\w:.\[])(?:0x[0-9a-f]+|-?\d+(?:\.\d+)?)(?![\w:\]])")
_BRACKETED = re.compile(r"\w+:\[[^\]]*\]|\w+:\w+\([^)]*\)|\w+:-?\w+")
_UNWRITTEN = {"vcc", "vcc_lo", "exec", "exec_lo"}  # some instructions use these without naming them


def _constants(text):
    found = _CONSTANT.findall(_BRACKETED.sub("", text))
    return {abs(round(float(number), 6)) if "." in number else _magnitude(int(number, 0)) for number in found}


def _magnitude(number):
    """The disassembler shows the 32 bits of an f64's literal as 64, and writes neg() as a minus."""
    return abs(number >> 32 if number >> 32 > 0 else number)


def _modifiers(text):
    """The fields that the disassembler spells out, under the names of Instruction's."""
    fields = {"clamp": " clamp" in text}
    if offset := re.search(r" offset:(-?\d\w*)", text):
        fields["immediate"] = int(offset[1], 0)
    if offsets := re.findall(r" offset([01]):(\d+)", text):
        fields["immediate"] = sum(int(value) << 8 * int(n) for n, value in offsets)
    for written, field in (("neg_lo", "neg"), ("neg_hi", "neg_hi")):
        if bits := re.search(rf" {written}:\[([01,]+)\]", text):
            fields[field] = int(bits[1].replace(",", "")[::-1], 2)
    return fields


def _difference(instruction, step, mnemonic, operands, size):
    ours = step.text.partition(" ")[2]
    if (
        instruction.mnemonic != re.sub(r"(_e32|_e64)?(_dpp|_sdwa)?$", "", mnemonic)
        or instruction.size != size
    ):
        return "mnemonic or length"
    if step.action is None:
        return None
    theirs = list(dict.fromkeys(_REGISTER.findall(operands)))
    mine = [r for r in dict.fromkeys(_REGISTER.findall(ours)) if r in theirs or r not in _UNWRITTEN]
    if instruction.encoding == "MUBUF":
        mine, theirs = sorted(mine), sorted(theirs)
    if mine != theirs or not set(_HALF.findall(operands)) <= set(_HALF.findall(ours)) | _whole(ours):
        return "registers"
    has_constants = instruction.encoding.startswith(("VOP", "SOP1", "SOP2")) and "(" not in operands
    # Of a 16-bit operand's literal, the disassembler shows only the half that is used.
    halved = ours.replace(hex(instruction.literal), hex(instruction.literal & 0xFFFF))
    if has_constants and _constants(operands) not in (
        _constants(ours),
        _constants(halved),
        _constants(f"{ours} {halved}"),
    ):
        return "constants"
    if any(getattr(instruction, field) != value for field, value in _modifiers(operands).items()):
        return "modifiers"
    return None


def _whole(text):
    return {f"{name}.{half}" for name in re.findall(r"v\d+(?![.\d])", text) for half in "lh"}


def disagreements(data):
    """Where the two differ, or the emulator has no semantics; and how many instructions were compared."""
    code = read_code_object(data)
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        listing = subprocess.run(
            ["llvm-objdump-22", "-d", file.name], capture_output=True, text=True, check=True
        )
    segment = next(segment for segment in code.segments if segment.executable)
    context, wrong, seen = Context(GPUS[code.arch], 0), [], set()
    for mnemonic, operands, address, words, symbol, offset in _LINE.findall(listing.stdout):
        if words in seen or words == " 00000000":
            continue
        seen.add(words)
        address = int(address, 16)
        try:
            instruction = decode(context.gpu.family, segment.data, address - segment.address, address)
            step = bind(instruction, context)
        except Fault as fault:
            wrong.append(f"{mnemonic}{operands}: {fault.cause}")
            continue
        difference = _difference(instruction, step, mnemonic, operands, 4 * len(words.split()))
        if symbol in code.symbols and step.target % 2**64 != code.symbols[symbol].address + int(
            offset or "0", 16
        ):
            difference = "target"
        if difference:
            wrong.append(f"{mnemonic}{operands}: {difference} of {step.text}")
    return wrong, len(seen)
