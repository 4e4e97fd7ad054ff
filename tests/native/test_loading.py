"""Machine code loads wherever the system has room for it."""

import subprocess
import sys

import pytest

FAR_APART = """
from vlad.native.abi import OptLevel
from vlad.native.llvm import Library, object_code
from vlad.native.host.workspace import address_of, reserved

objects = [object_code("define double @f(double %x) { %y = fmul double %x, 1.25 ret double %y }", OptLevel.NONE)]
libraries = [Library(objects, "f")]
vast, above = reserved(64 << 30), []
for size in 1 << 26, 1 << 22, 1 << 18, 1 << 15, 1 << 12:
    while address_of(block := reserved(size)) > address_of(vast):
        above.append(block)
    block.close()
above.pop().close()
libraries += [Library(objects, "f") for _ in range(3)]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="relies on how Linux places mappings")
def test_code_loads_when_the_free_pages_are_gigabytes_apart():
    """Workspaces that are held for reuse leave such gaps, yet code reaches its constants by 32-bit offsets."""
    subprocess.run([sys.executable, "-c", FAR_APART], check=True, timeout=120)
