"""Sphinx's settings. `make docs` reads the pages where they lie, so links work on GitHub too."""

import re

import neurorl as nrl
from neurorl.engine.catalogue import catalogue

project, release = "neurorl", nrl.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "figures/README.md", "docs/*.md", "docs/api/*"]
exclude_patterns = [".*", "build", "results"]  # so that the search does not enter them
html_theme, html_title, html_show_copyright = "furo", "neurorl", False
myst_heading_anchors = 3
default_role = "code"
smartquotes_action = "D"  # dashes alone, since quotation marks often hold a value to type
html_theme_options = {"light_css_variables": {"code-font-size": "72%"}}  # so that 100 columns fit

autosummary_generate = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar, napoleon_use_rtype, napoleon_use_param = True, False, False
toc_object_entries_show_parents = "hide"

MODULES = {
    f"docs/api/{module.__name__.split('.')[-1]}": module
    for module in (nrl, nrl.recordings, nrl.evaluation, nrl.plots)
}
CATALOGUES = {"docs/api/learners": nrl.Learner, "docs/api/tasks": nrl.Task}


def sidebar(readme):
    """The README's lists of pages, as hidden tables of contents."""
    for caption, text in re.findall(r"^### (.+)\n([^#]+)", readme.split("## Manual")[1], re.M):
        pages = "\n".join(re.findall(r"^\| \[.+?\]\((.+?)\)", text, re.M))
        yield f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def entries(package, base):
    """Each learner or task, under the name by which it is asked for."""
    for name, kind in sorted(catalogue(package, base).items()):
        yield f"\n{name}\n{'-' * len(name)}\n\n.. autoclass:: {kind.__module__}.{kind.__name__}\n"


def members(module):
    """A table of a module's functions and then its classes, followed by each in full."""
    things = {name: getattr(module, name) for name in module.__all__}
    names = sorted(filter(lambda x: callable(things[x]), things), key=lambda x: (x[0].isupper(), x))
    yield f"\n.. currentmodule:: {module.__name__}\n\n.. autosummary::\n   :nosignatures:\n\n"
    yield from (f"   {name}\n" for name in names)
    for name in names:
        is_class = isinstance(things[name], type)
        yield (
            f"\n.. autoclass:: {name}\n   :members:\n"
            if is_class
            else f"\n.. autofunction:: {name}\n"
        )


def complete_page(app, page, source):
    if page == root_doc:
        source[0] += "".join(sidebar(source[0]))
    elif page == "docs/reference":
        source[0] += "\n```{toctree}\n:hidden:\n:glob:\n\napi/neurorl\napi/*\n```\n"
    elif page in MODULES:
        source[0] += "".join(members(MODULES[page]))
    elif page in CATALOGUES:
        source[0] += "".join(entries(page.replace("docs/api/", "neurorl."), CATALOGUES[page]))


def as_markup(app, what, name, thing, options, lines):
    """Mend what is plain to read in a docstring, but means something else in reStructuredText."""
    is_option = False
    for k, line in enumerate(lines):
        if line.lstrip().startswith((">>>", "...")):
            continue
        # A bar is an absolute value, and a star a product.
        lines[k] = line = re.sub(r"(`[^`]*`)|([|*])", lambda x: x[1] or "\\" + x[2], line)
        if app.env.docname not in CATALOGUES:
            continue
        # Learners and tasks list their options as "name: meaning".
        option = re.match(r"([\w\\*]+(?:, \w+)*): (.*)", line)
        is_option = k > 0 and (is_option or not lines[k - 1]) and bool(option or line[:1] == " ")
        if is_option:
            lines[k] = f"- **{option[1]}**: {option[2]}" if option else f"  {line.strip()}"
    if what == "property" and lines:
        lines[0] = f": {lines[0]}"  # or else the words before a colon are taken for its type


def setup(app):
    app.connect("source-read", complete_page)
    app.connect("autodoc-process-docstring", as_markup, priority=100)
