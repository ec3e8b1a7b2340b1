from dataworth.cli import main

main()
