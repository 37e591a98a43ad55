# A stand-in for a training script, which nights.sh and machines.sh use. It sleeps for $PAUSE seconds, and
# prints the speed of one step of 32 samples that took so long.
repeats: 3

benchmarks:
  - name: pause
    command: >-
      sleep "$PAUSE"; echo "Speed: $(awk "BEGIN { print 32 / $PAUSE }")"
    device: cpu
    metrics:
      throughput: {pattern: 'Speed: (\S+)', unit: samples/s}
