from angionode.cli import main

main()
