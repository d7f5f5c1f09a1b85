from earthdog.cli import main

main()
