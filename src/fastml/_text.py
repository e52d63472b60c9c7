"""Users' text, made safe to print."""


def printable(text: object) -> str:
    """Spell out line breaks and control characters, which would otherwise drive the terminal."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
