"""Builds the drop-in libraries' C with the wheel, so that installing needs no compiler of the system's."""

import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Libraries(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from ptxlate.dropin import build

        if build.is_supported():
            build.libraries()
            build_data["artifacts"].append("/ptxlate/dropin/lib/lib*")
            build_data["pure_python"] = False
            build_data["tag"] = "py3-none-manylinux_{}_{}_x86_64".format(*build.GLIBC)
