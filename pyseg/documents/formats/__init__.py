"""One file for each kind of input. Each has a function `find_lines`, which calls a `LineBuilder`.

None of them rewrites anything. They only say where in the text the words are.
"""
