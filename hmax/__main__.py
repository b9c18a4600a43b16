from hmax.cli import main

main(prog_name="hmax")
