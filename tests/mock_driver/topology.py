"""The files in which the kernel driver describes the machine: one CPU node, and a node for each GPU."""

from ptxlate.targets import TARGETS

FIRST_GPU_ID, VRAM_BYTES = 1000, 4 << 30  # as in the C
COMPUTE_UNITS = 8
_PCIE, _SYSTEM_MEMORY, _PUBLIC_VRAM, _PRIVATE_VRAM = 2, 0, 1, 2
_AQL_DOORBELLS, _SRAM_ECC = 2 << 12, 1 << 26


def _link(source, target):
    return {"type": _PCIE, "node_from": source, "node_to": target, "weight": 20, "flags": 1}


def _gpu(number, arch):
    target = TARGETS.get(arch)
    cdna = arch.startswith("gfx9")
    simds = 4 if cdna else 2
    return {
        "simd_count": COMPUTE_UNITS * simds,
        "mem_banks_count": 1,
        "caches_count": 1,
        "io_links_count": 1,
        "simd_id_base": 1 << 31,
        "max_waves_per_simd": 8 if cdna else 16,
        "lds_size_in_kb": target.shared_bytes >> 10 if target else 64,
        "num_gws": 64,
        "wave_front_size": 64 if cdna else 32,
        "array_count": 1,
        "simd_arrays_per_engine": 1,
        "cu_per_simd_array": COMPUTE_UNITS,
        "simd_per_cu": simds,
        "max_slots_scratch_cu": 32,
        "gfx_target_version": int(arch[3:-2]) * 10000 + int(arch[-2], 16) * 100 + int(arch[-1], 16),
        "vendor_id": 0x1002,
        "device_id": 0x7FFF,  # no real one, so that ROCr goes by the version above
        "location_id": number + 1 << 8,
        "drm_render_minor": 128 + number,
        "num_cp_queues": 24,
        "num_sdma_engines": 2,
        "max_engine_clk_fcompute": 2000,
        "fw_version": 1000,
        "capability": _AQL_DOORBELLS | _SRAM_ECC * cdna,
        "unique_id": number + 1,
        "num_xcc": 1,
    }


def write(folder, arches):
    cpu = {"cpu_cores_count": 1, "mem_banks_count": 1, "io_links_count": len(arches)}
    files = {
        "generation_id": 1,
        "system_properties": {"platform_oem": 0},
        "nodes/0/gpu_id": 0,
        "nodes/0/properties": cpu,
        "nodes/0/mem_banks/0/properties": {"heap_type": _SYSTEM_MEMORY, "size_in_bytes": 16 << 30},
    }
    for number, arch in enumerate(arches):
        node = f"nodes/{number + 1}"
        heap = (
            _PUBLIC_VRAM if arch.startswith("gfx9") else _PRIVATE_VRAM
        )  # HIP expects a large BAR of Instinct
        bank = {"heap_type": heap, "size_in_bytes": VRAM_BYTES, "width": 256, "mem_clk_max": 1000}
        cache = {"processor_id_low": 1 << 31, "level": 1, "size": 32, "cache_line_size": 128, "type": 9}
        files |= {
            f"nodes/0/io_links/{number}/properties": _link(0, number + 1),
            f"{node}/gpu_id": FIRST_GPU_ID + number,
            f"{node}/properties": _gpu(number, arch),
            f"{node}/mem_banks/0/properties": bank,
            f"{node}/caches/0/properties": cache,
            f"{node}/io_links/0/properties": _link(number + 1, 0),
        }
    for name, content in files.items():
        lines = (
            [f"{key} {value}" for key, value in content.items()] if isinstance(content, dict) else [content]
        )
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
