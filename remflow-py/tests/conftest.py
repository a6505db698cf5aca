"""Its presence puts this folder on the path, so tests import `brute_force` and `helpers`."""

import pytest

pytest.register_assert_rewrite("helpers")
