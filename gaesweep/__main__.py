from gaesweep.cli import main

main()
