from earbit_tools.main import main

main(prog_name="earbit")
