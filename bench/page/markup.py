"""Elements of HTML and SVG."""

from importlib.resources import files
from xml.etree.ElementTree import Element

Content = Element | str


def tag(name: str, /, *content: Content, **attributes: object) -> Element:
    """An attribute's `_` stands for `-`, and a last one is dropped, as in `class_`."""
    element = Element(name)
    for key, value in attributes.items():
        element.set(key.rstrip("_").replace("_", "-"), f"{value:.1f}" if isinstance(value, float) else str(value))
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + part
        else:
            element.text = (element.text or "") + part
    return element


def style(*sheets: str) -> Element:
    return tag("style", *(files(__package__).joinpath(sheet).read_text() for sheet in sheets))
