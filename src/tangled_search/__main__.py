from tangled_search.cli.main import main

main()
