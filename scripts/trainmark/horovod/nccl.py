"""What the Horovod build needs for NCCL."""

import os
from pathlib import Path

from trainmark import horovod

_INCLUDES_END = "#endif // TENSORFLOW_VERSION >= 2011000000\n"
_STREAM_OF = """
namespace {
GpuStreamHandle StreamOf(stream_executor::Stream* stream) {
#if TENSORFLOW_VERSION >= 2016000000
  return static_cast<GpuStreamHandle>(stream->platform_specific_handle().stream);
#else
  return stream_executor::gpu::AsGpuStreamValue(stream);
#endif
}
}
"""
NCCL_EDITS = [
    # Current TensorFlow no longer exports AsGpuStreamValue.
    ("horovod/tensorflow/mpi_ops.cc", "stream_executor::gpu::AsGpuStreamValue(", "StreamOf("),
    (
        "horovod/tensorflow/mpi_ops.cc",
        f"{_INCLUDES_END}#endif // HAVE_GPU",
        f"{_INCLUDES_END}{_STREAM_OF}#endif",
    ),
    # The headers of CUDA 13 need it.
    ("horovod/common/ops/cuda/CMakeLists.txt", "CMAKE_CUDA_STANDARD 11", "CMAKE_CUDA_STANDARD 17"),
]


def nccl_options(wanted: horovod.Horovod, work: Path) -> dict[str, str]:
    """Return the build's variables, with TensorFlow's own NCCL unless the user names another."""
    options = {
        name: text
        for name, text in wanted.env.items()
        if name.startswith(("HOROVOD_NCCL_", "HOROVOD_BUILD_CUDA"))
    }
    assert wanted.toolkit
    options |= {"HOROVOD_GPU_OPERATIONS": "NCCL", "HOROVOD_CUDA_HOME": str(wanted.toolkit.home)}
    for target in wanted.toolkit.home.glob("targets/*"):  # where conda has the headers
        options["CMAKE_PREFIX_PATH"] = os.pathsep.join([str(target), wanted.env.get("CMAKE_PREFIX_PATH", "")])
    if wheel := wanted.nccl_wheel:
        link = work / "libnccl.so"  # the name that a linker looks for, which the wheel lacks
        if not link.is_symlink():
            link.symlink_to(wheel / "lib/libnccl.so.2")
        options |= {
            "HOROVOD_NCCL_INCLUDE": str(wheel / "include"),
            "HOROVOD_NCCL_LIB": str(work),
            "HOROVOD_NCCL_LINK": "SHARED",
        }
    return options
