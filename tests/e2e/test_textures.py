"""A kernel that uses a texture or a surface is told which of the things behind it has ended."""

import pytest

pytestmark = pytest.mark.virtual

FREED, LINE = "use-after-free", r"textures\.cu:\d+"
MEMORY = rf"texture whose memory was already freed.*512 bytes.*freed at {LINE}.*created at {LINE}"
FAULTS = {
    "linear": (FREED, MEMORY),
    "pitched": (FREED, MEMORY),
    "array": (FREED, f"texture whose array was already freed.*allocated at {LINE} and freed at"),
    "destroyed": (FREED, f"texture object that was already destroyed.*destroyed at {LINE}"),
    "surface-array": (FREED, "surface whose array was already freed"),
    "surface-destroyed": (FREED, "surface object that was already destroyed"),
    "reset": ("context", "texture whose context has been destroyed.*cudaDeviceReset"),
    "never-made": ("out-of-bounds", "not a live texture.*the handle is 0x3e7"),
}


@pytest.mark.parametrize("scenario", FAULTS)
def test_ended(cuwhy, nvcc, scenario):
    program = nvcc("host/textures.cu")
    kind, says = FAULTS[scenario]
    cuwhy.run(program, scenario).assert_finding(kind, blame=scenario, says=says)
    cuwhy.run(program, scenario, "fixed").assert_silent(prints="ok")
