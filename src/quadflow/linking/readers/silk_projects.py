"""What a spec names under `silk`: a Silk-LSL file, or a project of Silk Workbench.

Workbench exports a project as a zip archive or a folder, with a file for each task and dataset.
"""

import posixpath
import re
from pathlib import Path, PurePosixPath

from lxml import etree

from quadflow.core.messages import listing
from quadflow.core.patterns import escaped, local_files, translated
from quadflow.core.text import InputFile
from quadflow.core.xml import parse_xml
from quadflow.errors import DataError
from quadflow.linking.readers.silk_rules import Element
from quadflow.linking.readers.silk_sources import Archive
from quadflow.specs.document import MOST_SPEC_BYTES

_CONFIG = "config.xml"
# By the element of a Silk-LSL document that they would stand in. Older releases keep their datasets in `source/`.
_TASKS = {
    "DataSources": "{dataset,source}/*.xml",
    "Transforms": "transform/*/rules.xml",
    "Interlinks": "linking/*/linkSpec.xml",
}


def read_document(root: Path, name: str) -> tuple[Element, Path | Archive]:
    """The file or project as one Silk-LSL document, and where its data files are."""
    if project := read_project(root, name):
        return project
    if (root / name).stat().st_size > MOST_SPEC_BYTES:
        raise DataError(f"larger than {MOST_SPEC_BYTES >> 20} MB, the limit for a spec.")
    return parse_xml(InputFile(name, root / name)), (root / name).parent


def defining_files(name: str) -> tuple[str, ...]:
    """Patterns for the files that say what is linked. A plan opens no file, so this goes by the name alone."""
    path, tasks = PurePosixPath(posixpath.normpath(name)), [_CONFIG, *_TASKS.values()]
    if path.name == _CONFIG or path.match(_TASKS["Interlinks"]):
        folder = path.parent if path.name == _CONFIG else path.parents[2]
        return name, *(f"{escaped(str(folder))}/{task}" for task in tasks)
    if path.suffix.lower() in (".xml", ".zip"):
        return (name,)
    # It is a folder, or a file with another ending. The last pattern matches that file, but not a folder's data.
    plain = str(path)
    return *(f"{escaped(plain)}/**/{task}" for task in tasks), f"{escaped(plain[:-1])}[{plain[-1]}]"


def read_project(root: Path, name: str) -> tuple[Element, Path | Archive] | None:
    """As `read_document`, or None if the name is not that of a project.

    It may name the archive, the folder or its `config.xml`; or one task's `linkSpec.xml`, for that task alone.
    """
    path, only = PurePosixPath(posixpath.normpath(name)), None
    if path.match(_TASKS["Interlinks"]) and (root / path.parents[2] / _CONFIG).is_file():
        path, only = path.parents[2], str(path)
    elif path.name == _CONFIG and (root / path.parent / "linking").is_dir():
        path = path.parent
    is_archive = path.suffix.lower() == ".zip"
    if is_archive:
        files = InputFile(name, root / name).members()
    elif (root / path).is_dir():
        files = [InputFile(file, root / file) for file in local_files(root, str(path))]
    else:
        return None
    config = _config_among(files)
    folder, document = config.name.removesuffix(_CONFIG), etree.Element("Silk")
    document.extend(_parsed(config).iterfind("Prefixes"))
    for section, pattern in _TASKS.items():
        expression = re.escape(folder) + translated(pattern, any_case=False)
        tasks = [file for file in files if re.fullmatch(expression, file.name) and not file.name.endswith("_cache.xml")]
        chosen = [file for file in tasks if section != "Interlinks" or only in (None, file.name)]
        etree.SubElement(document, section).extend(map(_parsed, chosen))
    if not len(document[-1]):
        raise DataError(f"it has no linking task: no linking/NAME/linkSpec.xml lies beside its {_CONFIG}.")
    if is_archive:
        return document, Archive(name, root / name, folder.removeprefix(f"{name}/") + "resources")
    return document, root / folder / "resources"


def _config_among(files: list[InputFile]) -> InputFile:
    configs = [file for file in files if re.search(rf"(?<![^/]){re.escape(_CONFIG)}\Z", file.name)]
    top = min((file.name.count("/") for file in configs), default=0)
    configs = [file for file in configs if file.name.count("/") == top]  # One further down is a project's data.
    if not configs:
        raise DataError(f"not a project of Silk Workbench: it has no {_CONFIG}.")
    if len(configs) > 1:
        projects = listing(PurePosixPath(file.name).parent.name for file in configs)
        raise DataError(f"it holds several projects: {projects}. Unpack it, and give each folder a spec.")
    return configs[0]


def _parsed(file: InputFile) -> Element:
    element = parse_xml(file)
    element.base = file.name  # For its problems to name.
    if not element.get("id"):  # Older releases give it by the file's place alone.
        place = PurePosixPath(file.name)
        element.set("id", place.parent.name if place.name in ("linkSpec.xml", "rules.xml") else place.stem)
    return element
