"""What one render may use. Past any of these, that instance alone fails."""

MIB = 1024 * 1024

RENDER_SECONDS = 10
TRACE_SECONDS = 60
HELM_SECONDS = 60
HEALTH_SECONDS = 3
MEMORY_BYTES = 512 * MIB
TEXT_BYTES = 16 * MIB
LOOKUP_BYTES = 64 * MIB
OBJECTS = 2000
OUTPUT_BYTES = 256 * 1024

TOO_MUCH_MEMORY = f"the render needs more than {MEMORY_BYTES // MIB} MiB of memory"
TOO_DEEP = "a value or the template is nested too deeply, or contains itself"
TOO_MUCH_TEXT = f"the render is larger than {TEXT_BYTES // MIB} MiB"
