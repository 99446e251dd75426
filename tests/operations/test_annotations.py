"""From Python 3.14 a class's annotations are read late, when its members hide outer names."""

import ast
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef


def hidden_names(source):
    """`Class.name` for each member whose name an annotation of that class uses."""
    for owner in ast.walk(ast.parse(source)):
        if not isinstance(owner, ast.ClassDef):
            continue
        members, annotations = set(), []
        for node in owner.body:
            if isinstance(node, ast.AnnAssign):
                members |= names_in([node.target])
                annotations.append(node.annotation)
            elif isinstance(node, ast.Assign):
                members |= names_in(node.targets)
            elif isinstance(node, FUNCTIONS):
                members.add(node.name)
                arguments = [own for own in ast.walk(node.args) if isinstance(own, ast.arg)]
                annotations += [node.returns, *(own.annotation for own in arguments)]
        yield from (f"{owner.name}.{name}" for name in members & names_in(annotations))


def names_in(trees):
    nodes = [node for tree in trees if tree for node in ast.walk(tree)]
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def test_the_check_finds_a_field_and_a_method():
    source = """
class Body:
    rows: Annotated[Rows, Field(max_length=limits.ROWS)]
    limits: Limits | None = None
    def names(self) -> list[str]: ...
    def list(self): ...
"""
    assert set(hidden_names(source)) == {"Body.limits", "Body.list"}


def test_no_member_hides_a_name_that_its_class_annotates_with():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    files = [file for package in packages for file in (ROOT / package).rglob("*.py")]
    assert [(file, name) for file in files for name in hidden_names(file.read_text())] == []
