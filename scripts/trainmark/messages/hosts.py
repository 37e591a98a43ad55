"""Why an ssh host cannot be reached or used."""

from trainmark.messages import Message

_TRY_SSH = "Check that it is up and on the network, until `ssh {host} true` works"


class HostMessage(Message):
    """A field `detail` holds the words of ssh, or of the system."""

    SSH_MISSING = (
        "{host} cannot be reached, since this machine has no ssh",
        "Install OpenSSH's client (Debian, Ubuntu: apt install openssh-client)",
    )
    HOST_KEY_UNKNOWN = (
        "{host} is unreachable: its host key is not known",
        "Run `ssh {host} true` once, and accept the key if its fingerprint is the one that its owner gives",
    )
    HOST_KEY_CHANGED = (
        "{host} is unreachable: its host key has changed",
        "Ask its owner for the new fingerprint. `ssh {host} true` shows it, and how to remove the old key",
    )
    HOST_LOGIN_REFUSED = (
        "{host} is unreachable: it refused the login ({detail})",
        "Install your key with `ssh-copy-id {host}`, unlock it with `ssh-add`, or name the user: user@host",
    )
    HOST_NAME_UNKNOWN = (
        "{host} is unreachable: there is no host of that name",
        "Check the spelling, or give its address, or a HostName for it in ~/.ssh/config",
    )
    HOST_WITHOUT_SSHD = (
        "{host} is unreachable: it refused the connection",
        "Start its sshd, or give its Port in ~/.ssh/config",
    )
    HOST_WITHOUT_ROUTE = "{host} is unreachable: there is no route to it", _TRY_SSH
    HOST_SILENT = "{host} is unreachable: it did not answer in time", _TRY_SSH
    HOST_UNREACHABLE = "{host} is unreachable: {detail}", "Fix what `ssh {host} true` reports"
    HOST_LOGIN_STUCK = (
        "{host} did not start Python within {seconds:g} s",
        "Check that the shared folder answers there, and that your login scripts wait for no input",
    )
    HOST_LACKS_FOLDER = (
        "{host} cannot enter the working directory {path}",
        "Work in a folder that all hosts have mounted under the same path",
    )
    HOST_LACKS_PYTHON = (
        "{host} does not have the interpreter {path}",
        "Install trainmark, and the Python that it uses, in a folder that all hosts have under the same path",
    )
    HOST_CANNOT_START = (
        "{host} could not start trainmark: {detail}",
        "Check that the same installation works after `ssh {host}`",
    )
    HOST_LOST = "the connection to {host} was lost", _TRY_SSH + ", and run again"
    HOSTS_APART = (
        "{host} cannot reach {other} at {address} ({detail})",
        "Let the firewalls pass TCP between the nodes, or name an interface that joins them, as in "
        "env: {{TRAINMARK_INTERFACE: eth1}}",
    )
    MPI_OVER_SSH = (
        "transport mpi does not span several ssh hosts",
        "Use transport: gloo or nccl, or run under Slurm",
    )
