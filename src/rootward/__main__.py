from rootward.cli import main

main()
