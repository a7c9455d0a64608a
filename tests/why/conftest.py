import pytest

import quadflow


@pytest.fixture
def api(project):
    return quadflow.Project(project.root)
