"""`ptxlate cache`"""

from __future__ import annotations

import click

from ptxlate.compiler import cache
from ptxlate.quantities import size_text


@click.command("cache")
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
def command(action: str) -> None:
    """Show or clear the cache of compiled kernels.

    PTXLATE_CACHE_DIR moves it, and PTXLATE_CACHE_SIZE (such as 500M, or 0 for no cache) caps it.
    """
    if action == "clear":
        cache.clear()
    usage = cache.usage()
    click.echo(f"folder   {cache.folder()}")
    click.echo(f"entries  {usage.entries}")
    click.echo(f"size     {size_text(usage.size)}, of at most {size_text(cache.limit())}")
