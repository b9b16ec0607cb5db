"""Reading a Device's or Function's attributes by name."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from pycudac._core import Device, Function, LogicError

if TYPE_CHECKING:
    from pycudac._driver._enums import device_attribute


def by_name(owner: Device | Function, enum_name: str, name: str) -> int:
    """The attribute whose constant is `name` in capitals."""
    from pycudac._driver import _enums

    constant = getattr(_enums, enum_name).__members__.get(name.upper())
    if constant is None:
        raise AttributeError(f"{type(owner).__name__!r} object has no attribute {name!r}")
    return owner.get_attribute(constant)


def of_device(device: Device) -> dict[device_attribute, int]:
    """Every attribute that this driver knows."""
    from pycudac._driver._enums import device_attribute

    device.get_attribute(device_attribute.WARP_SIZE)  # an unusable device must raise
    values = {}
    for attribute in device_attribute:
        with contextlib.suppress(LogicError):
            values[attribute] = device.get_attribute(attribute)
    return values
