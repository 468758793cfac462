"""Facts about the IR. `kernel.get(Analysis)` works each out once, and keeps it until a pass edits."""
