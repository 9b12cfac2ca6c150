import sys

from helpers import ROOT

# The recipes' writers of synthetic files serve the manual too.
sys.path.append(str(ROOT / "examples/recipes"))
