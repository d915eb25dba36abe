"""`python flows/apply.py OUT CORPUS DEST [OPTIONS]` is `distmodels apply --prefect`. prefect.yaml deploys the flow."""

import sys

from distmodels.cli import main

if __name__ == "__main__":
    sys.argv[:1] = ["distmodels", "apply", "--prefect"]
    main()
