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
autodoc_default_options = {"members": True, "inherited-members": "BaseException"}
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


def _is_listed_elsewhere(app: Any, what: str, name: str, member: object, *_: Any) -> bool | None:
    """Functions and classes have a page each, and no class repeats the members of a public one."""
    if what != "module":
        own = getattr(remflow, app.env.current_document.autodoc_class)
        bases = [it for it in own.__mro__[1:] if it.__name__ in remflow.__all__]
        return any(getattr(it, name, None) is member for it in bases) or None
    is_builder = name in remflow.effects.__all__
    is_for_builders = app.env.current_document.autodoc_module == "remflow.effects"
    is_for_classes = app.env.docname.endswith("results")
    return is_builder != is_for_builders or isinstance(member, type) != is_for_classes or None


def setup(app: Any) -> None:
    app.connect("source-read", _add_navigation)
    app.connect("autodoc-skip-member", _is_listed_elsewhere)
