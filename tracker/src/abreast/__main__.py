from abreast.cli.main import main

main()
