"""The site of the manual. Its root is the project's, so that links work in the repository too."""

import re
from typing import Any

import remflow

project, release, author = "remflow", remflow.__version__, "The remflow developers"
project_copyright = author
root_doc = "docs/index"
include_patterns = ["docs", "docs/**", "README.md", "CHANGELOG.md", "CONTRIBUTING.md"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role, highlight_language = "code", "none"
add_module_names, toc_object_entries_show_parents = False, "hide"
autodoc_default_options = {"members": True, "inherited-members": "BaseException,Sequence"}
autodoc_typehints, napoleon_custom_sections = "none", [("Attributes", "params_style")]

html_theme, html_title = "furo", f"remflow {release}"
html_copy_source = False


def _add_navigation(_: Any, name: str, source: list[str]) -> None:
    """The lists of links on the first page become the sidebar."""
    if name == "README":
        source[0] = f"---\norphan: true\n---\n{source[0]}"
    if name == root_doc:
        for title, links in re.findall(r"^## (.*)\n\n((?:- .*\n)+)", source[0], flags=re.M):
            entries = re.sub(r"- \[(.*)\]\((.*)\.md\)", r"\1 <\2>", links)
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n{entries}```\n"


def _is_listed_elsewhere(app: Any, what: str, name: str, *_: Any) -> bool | None:
    """`remflow.stats` exports the builders of effects, which have their own section."""
    module = app.env.current_document.autodoc_module
    is_builder = what == "module" and name in remflow.effects.__all__
    return True if is_builder and module == "remflow.stats" else None


def setup(app: Any) -> None:
    app.connect("source-read", _add_navigation)
    app.connect("autodoc-skip-member", _is_listed_elsewhere)
