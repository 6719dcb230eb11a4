"""Make a trained model the one in the wheel: python tools/ship_model.py runs/large"""

import sys

from pyseg.models import DEFAULT, open_model
from pyseg.models.storage import save_model

if __name__ == "__main__":
    (source,) = sys.argv[1:]
    save_model(open_model(source), DEFAULT, compact=True)
