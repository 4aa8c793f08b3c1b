import pytest
from hypothesis import settings

from kneegrade import Grader

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def grader():
    return Grader()
