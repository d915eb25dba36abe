import compileall
import os
import pkgutil
import tempfile
from importlib import import_module
from pathlib import Path

import click

import distmodels
from benchmarks import jobs
from benchmarks.harness import Bench

NAMES = [module.name for module in pkgutil.iter_modules(jobs.__path__)]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--shared", default="../shared", type=click.Path(exists=True, path_type=Path), show_default=True)
def main(names, shared):
    """Run the named jobs, or all of them. SHARED holds data/ and tools/judge.py. Run nothing else meanwhile."""
    # These hold BLAS to older instructions than the processor has, for both sides.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    # Installing a package compiles it. A checkout under PYTHONDONTWRITEBYTECODE would compile again in every command.
    compileall.compile_dir(Path(distmodels.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(shared.resolve(), Path(scratch))
        bench.train(bench.data / "ptb")  # so that no job pays for compiling the main kernels
        for name in names or NAMES:
            import_module(f"benchmarks.jobs.{name}").run(bench)
            bench.end_job()


if __name__ == "__main__":
    main()
