"""Holds our exports, layouts and numbers to NVIDIA's headers.

CUDA 13's come with nvcc, cuBLAS's through CPATH, and CUDA 12's from the folder in CUDA_12_INCLUDE.
"""

import os
import re

import pytest
from elftools.elf.elffile import ELFFile

from ptxlate.dropin import build, table
from ptxlate.dropin.generate import SOURCES
from tests.dropin.running import run, under_exec

pytestmark = pytest.mark.tools

# Each of our structures with NVIDIA's, and fields that must lie at the same offsets, as OURS=THEIRS.
LAYOUTS = """
Fill cudaMemsetParams element=elementSize rows=height
WordOperation CUstreamBatchMemOpParams value=waitValue.value64 flags=waitValue.flags
PoolProperties cudaMemPoolProps location=location most_bytes=maxSize
ChunkProperties CUmemAllocationProp location=location flags=allocFlags
AllocationNode cudaMemAllocNodeParams accesses=accessDescs address=dptr
KernelNode CUDA_KERNEL_NODE_PARAMS shared=sharedMemBytes extra=extra context=ctx
LaunchAttribute cudaLaunchAttribute cluster=val.clusterDim event=val.programmaticEvent.event
LaunchConfiguration cudaLaunchConfig_t shared=dynamicSmemBytes attribute_count=numAttrs
LaunchConfiguration CUlaunchConfig stream=hStream attribute_count=numAttrs
KernelAttributes cudaFuncAttributes local=localSizeBytes numbers[12]=nonPortableClusterSizeAllowed
PointerAttributes cudaPointerAttributes on_host=hostPointer
RuntimeCopy cudaMemcpy3DParms to.array=dstArray direction=kind
RuntimePeerCopy cudaMemcpy3DPeerParms to_device=dstDevice extent=extent
DriverCopy2d CUDA_MEMCPY2D to.type=dstMemoryType rows=Height
DriverCopy CUDA_MEMCPY3D to.pitch=dstPitch extent.depth=Depth
DriverArray CUDA_ARRAY3D_DESCRIPTOR format=Format flags=Flags
Resource cudaResourceDesc format=res.linear.desc width=res.linear.sizeInBytes pitch=res.pitch2D.pitchInBytes
DriverResource CUDA_RESOURCE_DESC channels=res.linear.numChannels pitch=res.pitch2D.pitchInBytes
Sampling cudaTextureDesc border=borderColor normalised_places=normalizedCoords seamless=seamlessCubemap
DriverSampling CUDA_TEXTURE_DESC flags=flags mipmapping=maxAnisotropy border=borderColor
View cudaResourceViewDesc extent.depth=depth last_layer=lastLayer
UpdateReport cudaGraphExecUpdateResultInfo from_node=errorFromNode
Instantiation cudaGraphInstantiateParams result=result_out
"""
# Fields of cudaDeviceProp from first to last, each with the attribute that has the same value.
PROPERTIES = """
sharedMemPerBlock=MaxSharedMemoryPerBlock warpSize=WarpSize maxGridSize[1]=MaxGridDimY
minor=ComputeCapabilityMinor texturePitchAlignment=TexturePitchAlignment
multiProcessorCount=MultiProcessorCount maxTexture1D=MaxTexture1DWidth
maxTexture2DLinear[2]=MaxTexture2DLinearPitch maxSurfaceCubemapLayered[1]=MaxSurfaceCubemapLayeredLayers
asyncEngineCount=AsyncEngineCount l2CacheSize=L2CacheSize regsPerMultiprocessor=MaxRegistersPerMultiprocessor
sharedMemPerBlockOptin=MaxSharedMemoryPerBlockOptin maxBlocksPerMultiProcessor=MaxBlocksPerMultiprocessor
memoryPoolsSupported=MemoryPoolsSupported clusterLaunch=ClusterLaunch
"""


@pytest.fixture(params=[12, 13])
def release(request):
    return request.param


def nvcc(release, *arguments, **options):
    folders = [f"-I{os.environ['CUDA_12_INCLUDE']}"] if release == 12 else []
    return run("nvcc", "-x", "c", "-w", *folders, *arguments, **options).stdout


def test_layouts_and_properties(release, tmp_path):
    lines = [
        "#include <cuda.h>",
        "#include <cuda_runtime_api.h>",
        "#include <stdio.h>",
        '#include "core/abi.h"',
    ]
    for ours, theirs, *fields in map(str.split, LAYOUTS.strip().splitlines()):
        theirs = f"struct {theirs}" if re.match("cuda(?!Launch|Graph)", theirs) else theirs
        lines.append(f'_Static_assert(sizeof({ours}) <= sizeof({theirs}), "{ours}");')
        for our, their in (field.split("=") for field in fields):
            lines.append(f'_Static_assert(offsetof({ours}, {our}) == offsetof({theirs}, {their}), "{ours}");')
    lines += [
        "struct { struct cudaDeviceProp of; char after; } device = {.after = 1};",
        "int main() {",
        "int value;",
    ]
    lines += ["if (cudaGetDeviceProperties(&device.of, 0) || !device.after) return 1;"]
    for field, attribute in (pair.split("=") for pair in PROPERTIES.split()):
        lines.append(f"if (cudaDeviceGetAttribute(&value, cudaDevAttr{attribute}, 0)) return 2;")
        lines.append(f'if (!value || value != device.of.{field}) puts("{field}");')
    (source := tmp_path / "layouts.c").write_text(
        "\n".join([*lines, 'printf("%d", CUDART_VERSION / 1000); }'])
    )
    linking = "-cudart=none", f"-L{build.libraries()}", f"-l:libcudart.so.{release}"
    nvcc(release, f"-I{SOURCES}", source, *linking, "-o", tmp_path / "layouts")
    assert under_exec(tmp_path / "layouts", flags=("--capability", "9.1")).stdout == str(release)


def exported(soname):
    with (build.libraries() / soname).open("rb") as file:
        library = ELFFile(file)
        symbols = library.get_section_by_name(".dynsym").iter_symbols()
        return {symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"}


@pytest.mark.parametrize("per_thread", [[], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]])
def test_every_function_in_the_headers_is_exported(release, per_thread):
    headers = ["cuda.h", "cuda_runtime_api.h", *["cublas_v2.h", "cublasLt.h", "cublasXt.h"] * (release == 13)]
    text = nvcc(release, "-E", *per_thread, *(f"-include={header}" for header in headers), os.devnull)
    declared = set(re.findall(r"^\s*(?:extern |CUresult |cublasStatus_t )[^(;{]*?\b(cu\w+)\s*\(", text, re.M))
    libraries = [soname for soname, library in table.LIBRARIES.items() if library.release in (1, release)]
    assert len(declared) > 600
    assert declared - set().union(*map(exported, libraries)) == set()
