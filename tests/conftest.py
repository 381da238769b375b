import pytest
from hypothesis import settings
from pictures import SAMPLES
from PIL import Image

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=200, database=None)
settings.register_profile("long", deadline=None, max_examples=3000, database=None)
settings.load_profile("seeded")


@pytest.fixture
def street():
    return Image.open(SAMPLES / "street.webp").convert("RGB")


@pytest.fixture
def rider():
    return Image.open(SAMPLES / "rider.webp").convert("RGB")
