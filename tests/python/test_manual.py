"""The Python samples of the manual, as one script. test_install.sh runs its commands."""

import re
from pathlib import Path

from support import output_of

PAGE = Path(__file__).parents[2] / "docs/python.md"


def test_samples():
    samples = re.findall(r"^```python\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    assert samples
    assert output_of("\n".join(samples)) == ""
