import tomllib
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def test_the_client_has_the_services_version_and_that_release_has_its_record():
    service, client = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]["version"]
        for folder in (REPOSITORY, REPOSITORY / "scarf_client")
    )
    assert client == service
    release = service.rpartition(".")[0]
    assert (REPOSITORY / "tests" / "fixtures" / f"release-{release}" / "surface.yaml").exists()
