"""Shows which Python functions run during a call."""

import gc
import sys


def python_frames(work):
    """The names of the functions that `work()` enters, itself first."""
    names = []
    gc.disable()  # a collection runs other libraries' callbacks and finalisers
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        work()
    finally:
        sys.setprofile(None)
        gc.enable()
    return names
