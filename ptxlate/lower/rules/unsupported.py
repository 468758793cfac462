"""Instructions that are refused by name."""

from ptxlate.isa.forms import refuse

refuse("tex tld4 txq istypep", "textures are not translated")
refuse("suld sust sured suq", "surfaces are not translated")
refuse("wgmma", "AMD GPUs have nothing like Hopper's warpgroup matrix unit; build for sm_80 or sm_89")
refuse("tcgen05", "AMD GPUs have nothing like Blackwell's tensor memory; build for sm_80 or sm_89")
refuse(
    "cp.async.bulk tensormap prefetch.tensormap fence.tensormap::generic fence.async::generic",
    "bulk and tensor copies need NVIDIA's copy engine; build for sm_80 or sm_89",
)
refuse("st.async red.async clusterlaunchcontrol", "AMD GPUs have no clusters of blocks")
refuse("multimem", "addresses that span several GPUs need NVLink")
