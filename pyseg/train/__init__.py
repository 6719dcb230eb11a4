"""Training: the corpus, recipes, the objectives and the loop. Run `python -m pyseg.train`."""
