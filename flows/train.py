"""`python flows/train.py CORPUS OUT [OPTIONS]` is `distmodels run --prefect`. prefect.yaml deploys the same flow."""

import sys

from distmodels.cli import main

if __name__ == "__main__":
    sys.argv[:1] = ["distmodels", "run", "--prefect"]
    main()
