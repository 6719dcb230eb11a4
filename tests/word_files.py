"""Small Word files."""

import io
import zipfile

NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
PROLOG = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\r\n'
PICTURE = bytes(range(256))


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs):
    return f"<w:p>{''.join(runs)}</w:p>"


def part(root, content):
    return f"{PROLOG}<w:{root} {NAMESPACE}>{content}</w:{root}>"


def word_file(body, **parts):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr("word/document.xml", part("document", f"<w:body>{body}</w:body>"))
        archive.writestr("word/media/image1.png", PICTURE)
        for name, content in parts.items():
            archive.writestr(f"word/{name}.xml", part(name, content))
    return data.getvalue()


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return [(name, archive.read(name)) for name in archive.namelist()]
