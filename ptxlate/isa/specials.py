"""What the rest of the compiler must know about special registers."""

# These differ between the threads of a warp, or only between warps.
PER_LANE = {"%tid", "%laneid", *(f"%lanemask_{relation}" for relation in ("eq", "ge", "gt", "le", "lt"))}
PER_WARP = {"%warpid"}
# Cooperative groups keep the state of tiles of several warps in shared memory that NVIDIA reserves.
GROUPS_SCRATCH, GROUPS_SCRATCH_BYTES = "%reserved_smem_offset_1", 288
# These need the launcher's help.
GRID_WORKSPACE = {"%envreg1", "%envreg2"}  # the high and the low half of its address
BLOCK_INDICES, GRID_SIZES = {"%ctaid", "%clusterid"}, {"%nctaid", "%nclusterid"}
SHARED_SIZES = {"%dynamic_smem_size", "%total_smem_size", "%aggr_smem_size"}
