"""Python evaluates a bare annotation when it is asked for, so one that names a type-checking import fails only then."""

import annotationlib
import inspect
import pkgutil
from importlib import import_module

import distmodels


def defined_in(module):
    for member in list(vars(module).values()):
        if inspect.isclass(member) and member.__module__ == module.__name__:
            yield member
            yield from filter(inspect.isfunction, list(vars(member).values()))
        elif inspect.isfunction(member) and member.__module__ == module.__name__:
            yield member


def test_every_annotation_can_be_read():
    modules = (import_module(found.name) for found in pkgutil.walk_packages(distmodels.__path__, "distmodels."))
    read = {member: annotationlib.get_annotations(member) for module in modules for member in defined_in(module)}
    assert "client" in read[distmodels.train] and "config" in read[distmodels.Vectorizer.__init__]
