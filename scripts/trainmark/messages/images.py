"""Why a cell cannot run in its environment's image."""

from trainmark.messages import Message


class ImageMessage(Message):
    IMAGE_MISSING = (
        "the image {image} does not exist, and paths start at {folder}",
        "Correct the path. A reference for pyxis needs its tag, as in ubuntu:24.04",
    )
    IMAGE_UNREADABLE = "the image {image} cannot be read ({error})", "Check its permissions"
    IMAGE_NOT_PULLED = (
        "the image {image} is an address that only Apptainer can fetch",
        "Run apptainer pull image.sif {image}, and give that file as the image",
    )
    APPTAINER_MISSING = (
        "the image {image} needs Apptainer, which is not on PATH",
        "Load its module before you start trainmark, or install it",
    )
    IMAGE_DOES_NOT_START = (
        "Apptainer cannot start a shell in the image {image} ({error})",
        "Try apptainer exec {image} /bin/sh, and build the image again if it is damaged",
    )
    IMAGE_WITHOUT_PYTHON = (
        "{python} does not start in the image {image} ({error})",
        "Give the path of the image's Python as the environment's python, or use an image that has one",
    )
    IMAGE_WITHOUT_BASH = (
        "the image {image} has no bash, which runs commands and setup lines",
        "Add bash to the image",
    )
    IMAGE_LACKS_SOFTWARE = (
        "in the image {image}, {cause}",
        "Use an image that has what is needed, or give the path of another Python in it as python",
    )
    PYXIS_NEEDS_SLURM = (
        "the image {image} is for pyxis, which runs only in a Slurm job",
        "Use a Slurm profile or an allocation, or give a .sif file for Apptainer",
    )
    PYXIS_HIDES_FROM_PLANNING = (
        "{subject} must be examined in the image {image} at planning, and pyxis would need a job for that",
        "Give a .sif file for Apptainer, or run your own script as a command",
    )
    PYXIS_CANNOT_MOUNT = (
        "pyxis cannot mount {path}, whose name has a space or a special character",
        "Move or rename it",
    )
    PYXIS_DOES_NOT_START = (
        "srun did not start the image {image} on {host} ({error})",
        "Check that this node has pyxis, and try srun --container-image={image} true",
    )
    IMAGE_CHANGED_MEANWHILE = (
        "the image {image} has changed while the cell was measured",
        "Run again to measure the new state",
    )
