from seldbench.cli import main

main(prog_name="seldbench")
