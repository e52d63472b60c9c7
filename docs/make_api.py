"""Write docs/api.md from the docstrings: `python docs/make_api.py`."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import fastml
from fastml._estimator import Estimator, parameter_defaults

PAGE = Path(__file__).with_name("api.md")
MODULES = ("fastml", "fastml.explain", "fastml.plot", "fastml.dask")


def parse(docstring):
    """Return a NumPy-style docstring's prose, and its sections as {title: {head: text}}."""
    prose, *parts = re.split(r"\n(\w+)\n-{3,}\n", inspect.cleandoc(docstring or ""))
    sections = {}
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        entries = (entry.partition("\n") for entry in re.split(r"\n(?=\S)", body.strip()))
        sections[title] = {head: " ".join(text.split()) for head, _, text in entries}
    return prose.strip(), sections


def entry(head, text):
    name, _, kind = head.partition(" : ")
    return f"- `{name}`" + (f" ({kind})" if kind else "") + (f": {text}" if text else "")


def call(name, function):
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return name + str(signature.replace(parameters=parameters, return_annotation=signature.empty))


class Page:
    """Collects paragraphs. What an earlier class has described is referred to, not repeated."""

    def __init__(self):
        self.paragraphs, self.described = [], {}

    def add_docstring(self, docstring):
        prose, sections = parse(docstring)
        self.paragraphs.append(prose)
        for title, entries in sections.items():
            self.paragraphs += [f"{title}:", "\n".join(map(entry, entries, entries.values()))]

    def add_references(self, kind, owner, items):
        """Given {name: identity}, return the names that are new, and link to the others."""
        homes = {name: self.described.setdefault(item, owner) for name, item in items.items()}
        for home in dict.fromkeys(home for home in homes.values() if home != owner):
            names = ", ".join(f"`{name}`" for name in homes if homes[name] == home)
            self.paragraphs.append(f"{kind} as in [{home}](#{home.lower()}): {names}.")
        return [name for name, home in homes.items() if home == owner]

    def add_estimator(self, cls):
        name, (prose, sections) = cls.__name__, parse(cls.__doc__)
        self.paragraphs += [f"### {name}", f"`{call(name, cls)}`", prose]
        documented = {
            key: (head, text)
            for base in reversed(cls.__mro__)
            for head, text in parse(vars(base).get("__doc__"))[1].get("Parameters", {}).items()
            for key in head.partition(" : ")[0].split(", ")
        }
        parameters = {key: documented[key] for key in parameter_defaults(cls)}
        new = dict(parameters[key] for key in self.add_references("Parameters", name, parameters))
        for title, entries in (sections | {"Parameters": new}).items():
            if entries:
                self.paragraphs += [f"{title}:", "\n".join(map(entry, entries, entries.values()))]
        members = {
            key: member
            for key in dir(cls)
            if not key.startswith(("_", "set_", "get_metadata")) or key == "set_params"
            if key != "fit" and key not in parameters
            if (member := inspect.getattr_static(cls, key)).__doc__
            if not isinstance(member, str | float)  # a constant has only its type's docstring
        }
        for key in self.add_references("Methods and attributes", name, members):
            is_method = inspect.isfunction(members[key])
            self.paragraphs.append(f"#### `{call(key, members[key]) if is_method else key}`")
            self.add_docstring(members[key].__doc__)

    def add_module(self, module):
        self.paragraphs += [f"## {module.__name__}", module.__doc__.split("\n\n")[0]]
        names = module.__all__
        if module is fastml:  # the usual estimators first, since later ones refer back
            names = sorted(names, key=lambda name: not name.startswith(("Random", "Linear")))
        for name in names:
            member = getattr(module, name)
            if inspect.isclass(member) and issubclass(member, Estimator):
                self.add_estimator(member)
            else:
                self.paragraphs += [f"### {name}", f"`{call(name, member)}`"]
                self.add_docstring(member.__doc__)


def render():
    page = Page()
    page.paragraphs += ["# API reference", "Made from the docstrings by `python docs/make_api.py`."]
    for name in MODULES:
        page.add_module(import_module(name))
    return "\n\n".join(filter(None, page.paragraphs)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
