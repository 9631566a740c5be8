from ingle.cli import main

main()
