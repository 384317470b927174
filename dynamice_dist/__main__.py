from dynamice_dist.cli import main

main()
