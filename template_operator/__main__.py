from template_operator.cli import main

main()
