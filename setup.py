"""Finds the packages, since pyproject.toml cannot both search for some and rename others."""

from setuptools import find_namespace_packages, setup


def packages_in(folder: str) -> list[str]:
    return find_namespace_packages(include=[folder, f"{folder}.*"])


shipped_inside = packages_in("widgets") + packages_in("notebooks")
setup(packages=packages_in("nblab") + [f"nblab.{name}" for name in shipped_inside])
