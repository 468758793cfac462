"""Instructions that are refused by name."""

from ptxlate.isa.forms import refuse

refuse("tcgen05", "AMD GPUs have nothing like Blackwell's tensor memory; build for sm_80 or sm_89")
refuse("clusterlaunchcontrol", "AMD GPUs cannot cancel the blocks that a launch has yet to start")
refuse("multimem", "addresses that span several GPUs need NVLink")
