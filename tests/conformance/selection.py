"""The pytest plugin with which run.py chooses among PyCUDA's tests."""

HUGE = ("8gb", "16gb", "big_array")
LAST_VERSION_WITH_TEXTURE_REFERENCES = 11080


def pytest_addoption(parser):
    parser.addoption("--huge", default="no")
    parser.addoption("--no-version-skips", action="store_true")


def pytest_configure(config):
    if config.getoption("--no-version-skips"):
        import pycuda.driver

        # The suite asks for this only to decide on those skips.
        pycuda.driver.get_driver_version = lambda: LAST_VERSION_WITH_TEXTURE_REFERENCES


def pytest_collection_modifyitems(config, items):
    wanted = {"no": [False], "also": [False, True], "only": [True]}[config.getoption("--huge")]
    left_out = [item for item in items if any(word in item.name for word in HUGE) not in wanted]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
