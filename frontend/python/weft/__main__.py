"""`python -m weft` is the prompt, as `weft repl` is."""

from weft.prompt.console import main

main()
