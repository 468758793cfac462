"""AMDGPU code objects (.hsaco): linking them and reading them."""
