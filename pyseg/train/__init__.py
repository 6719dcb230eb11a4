"""Training: the corpus, recipes, the objective, optimisers and the loop. Run `python -m pyseg.train`."""
