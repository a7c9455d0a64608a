from quadflow.cli.main import main

main()
