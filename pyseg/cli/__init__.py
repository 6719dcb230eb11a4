"""The command line.

main.py          runs a command, and turns its failure into one line and an exit status
parser.py        the commands' options
commands.py      what each command does
jobs.py          which files are read, and where each result goes
runner.py        takes those files through the model
journal.py       remembers the results, so that a rerun repeats nothing and loses nothing
json_output.py   --format json
page/            --format html
"""

from .main import main

__all__ = ["main"]
