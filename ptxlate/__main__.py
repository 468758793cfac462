from ptxlate.cli import main

main(prog_name="ptxlate")
