"""The two ends of an ssh connection, and what they agree on.

The host's login shell gets one word, `/bin/sh`, so it may be any shell. All else goes through the standard
input, where no other user can see it:

1. The head sends a line for sh, which starts host.py in the working directory.
2. The host prints READY on both its streams. What came before was a banner, or a complaint of ssh.
3. The head sends the command with its variables, and from then on a heartbeat.
4. When the input ends, or falls silent as over a cut link, the host ends all that it has started.
"""

READY = b"trainmark-host-is-ready\n"
# The command's length goes before it.
LENGTH_BYTES = 4
