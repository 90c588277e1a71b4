"""Scores detect-secrets, with its default plugins and filters, on the texts that the corpus test wrote out.

It only reports secrets, so a text counts as caught if it reports anything at all in it. Each text is
scanned as a settings file, where its keyword rule needs no quotes. It is never asked to verify a secret.
"""

import json
import sys
import tempfile
from pathlib import Path

from detect_secrets.core.scan import scan_file
from detect_secrets.settings import default_settings

with default_settings() as settings, tempfile.TemporaryDirectory() as scratch:
    settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
    file = Path(scratch, "text.conf")
    for path in sorted(Path(sys.argv[1]).glob("*-[sh]*.json")):
        texts = json.loads(path.read_text())["texts"]
        flagged = 0
        for text in texts:
            file.write_text(text)
            flagged += any(scan_file(str(file)))
        print(f"detect-secrets, {path.stem}: flags {100 * flagged / len(texts):.1f}%")
