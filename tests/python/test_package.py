"""How the package's modules stand to each other, and the names by which stored pickles know them."""

import ast
import graphlib
import pickle

import numpy as np
import pytest

import gridstream
from helpers import ROOT, weather

PACKAGE = ROOT / "bindings/python/gridstream"


def imports_by_module():
    """Also those under TYPE_CHECKING and in functions. A name is a tuple, such as ("_batches", "batch")."""
    imports = {}
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE).with_suffix("").parts
        imports[name] = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                assert "gridstream" not in ast.unparse(node), f"{path}: write imports within the package as relative"
            elif isinstance(node, ast.ImportFrom):
                start = (*name[: -node.level], *(node.module.split(".") if node.module else ()))
                is_folder = PACKAGE.joinpath(*start).is_dir()
                imports[name] |= {(*start, alias.name) for alias in node.names} if is_folder else {start}
    return imports


def test_neither_modules_nor_folders_import_each_other_in_a_circle():
    modules = imports_by_module()
    assert ("_batches", "origin") in modules[("_stream",)]
    assert set().union(*modules.values()) <= {*modules, ("_core",)}
    graphlib.TopologicalSorter(modules).prepare()
    folders = {}
    for name, imported in modules.items():
        folders.setdefault(name[0], set()).update(other[0] for other in imported if other[0] != name[0])
    graphlib.TopologicalSorter(folders).prepare()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("_dataset", "Dataset"),
        ("_statistics", "ChannelStatistics"),
        ("_convert", "Conversion"),
        ("_kept", "KeptFolder"),
        ("errors", "JobError"),
    ],
)
def test_classes_stay_where_stored_pickles_look_for_them(module, name):
    assert pickle.loads(f"cgridstream.{module}\n{name}\n.".encode()) is getattr(gridstream, name)


def test_a_dataset_that_the_second_release_pickled_opens_and_is_the_same_job():
    source = weather()
    source.to_netcdf("a.nc")
    stored = pickle.loads((ROOT / "tests/data/release_2/dataset.pickle").read_bytes())
    options = {"batch": 2, "patch": (4, 6), "vars": ["sst"], "steps": 2, "normalise": True, "min_valid": 0.0}
    # Stored batches name their job by a digest of this text.
    assert gridstream.open("a.nc", **options)._recipe.text == stored._recipe.text
    batch = stored.batch([(1, 8, 3)])
    expected = source.sst[1:3, 8:12, 3:9]
    np.testing.assert_allclose(stored.invert(batch, "data", batch["data"])[0, :, 0], expected, rtol=1e-5)
