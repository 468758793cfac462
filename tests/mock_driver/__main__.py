import subprocess
import sys
import tempfile

import click

import tests.mock_driver


@click.command(help=tests.mock_driver.__doc__, context_settings={"allow_interspersed_args": False})
@click.option("--gpu", "arches", multiple=True, default=["gfx1100"], help="May be repeated.")
@click.argument("command", nargs=-1, required=True)
def main(arches, command):
    with tempfile.TemporaryDirectory() as folder:
        status = subprocess.call(command, env=tests.mock_driver.MockDriver(folder).environment(*arches))
    sys.exit(128 - status if status < 0 else status)


main()
