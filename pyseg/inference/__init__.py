"""Punctuating with a trained model. `segmenter.py` strings the steps together."""
