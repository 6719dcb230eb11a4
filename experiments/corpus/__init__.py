"""Building a corpus from clones of public collections. docs/corpus.md is the manual."""
