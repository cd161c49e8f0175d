"""One HTML file with its data, its style and its libraries inside."""

from importlib.metadata import distribution, version
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment

from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.errors import InputError
from mdts_workflows.results import wording
from mdts_workflows.results.files import replacing
from mdts_workflows.results.report.content import gather

# Read as files, since importing either package takes longer than the rest of a small report.
_PLOTLY = ("plotly", "plotly/package_data/plotly.min.js")
_VIEWER = ("chemiscope", "chemiscope/sphinx/static/chemiscope.min.js")  # it carries 3Dmol.js


def write_report(store: Store, path: Path) -> Path:
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} exists and is not a page; give a name that ends in .html")
    with replacing(path) as draft:
        draft.write_text(_render(store), encoding="utf-8")
    return path


def _render(store: Store) -> str:
    page = gather(store)
    has_scenes = any(any(scenes) for scenes in page["scenes"].values())
    libraries = [_VIEWER] * has_scenes + [_PLOTLY] * bool(page["figures"])
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"duration": wording.duration, "rate": wording.rate, "number": format}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(_template("page.html")).render(
        **page,
        version=version("mdts-workflows"),
        style=_template("style.css"),
        scripts=[*(_library(*each) for each in libraries), _template("report.js")],
    )


def _template(name: str) -> str:
    return (files("mdts_workflows.templates") / "report" / name).read_text(encoding="utf-8")


def _library(package: str, file: str) -> str:
    return Path(str(distribution(package).locate_file(file))).read_text(encoding="utf-8")
