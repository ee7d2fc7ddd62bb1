from upliftbench.cli import main

main()
