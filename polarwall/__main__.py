from polarwall.cli import main

main()
