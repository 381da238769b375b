"""Each option is written once, and reaches Python and the command."""

import subprocess
import sys

import pytest

from cropper_core import crop, enhance
from cropper_core.api import CropKeywords
from cropper_core.cli.parser import build_parser
from cropper_core.constraints.value import Constraints
from cropper_core.method.options import MethodOptions
from cropper_core.scorers import Scoring
from cropper_core.search.options import EngineOptions
from cropper_core.vlm.options import VLMOptions

OPTIONS = {
    name for group in (Constraints, EngineOptions, VLMOptions, MethodOptions, Scoring) for name in group.options()
}


def test_every_option_is_a_typed_keyword_of_crop():
    assert set(CropKeywords.__annotations__) == OPTIONS - {"ratio", "mask", "engine"}


def test_every_option_is_a_flag_of_the_command():
    assert OPTIONS - {"ratio", "size"} <= vars(build_parser().parse_args(["crop", "a.png"])).keys()


@pytest.mark.parametrize("call", [crop, enhance])
def test_a_mistyped_keyword_is_named(call, rider):
    with pytest.raises(TypeError, match=r"\(\) has no option tigthness"):
        call(rider, tigthness=1)


def test_help_needs_no_torch():
    script = "import sys, cropper_core.cli; cropper_core.cli.build_parser(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
