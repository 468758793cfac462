"""Stand-ins for NVIDIA's libraries, which `ptxlate exec` puts under a program: see docs/exec.md."""

CAPABILITY = 89  # the compute capability that programs are told of, unless the user asks for another
