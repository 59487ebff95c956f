"""Compressing the data of the page's browsers. `decompressJson` in page.js is the inverse."""

import base64
import gzip
import json


def compress_json(value: object) -> str:
    """Gzip and Base64, whose alphabet cannot close a script element."""
    return base64.b64encode(gzip.compress(json.dumps(value).encode(), 6, mtime=0)).decode()
