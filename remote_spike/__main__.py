from remote_spike.cli.main import main

main()
