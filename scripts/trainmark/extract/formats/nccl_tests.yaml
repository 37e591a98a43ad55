# A row is: size, count, type, perhaps reduction and root, then time, algbw, busbw and errors out of place,
# and the same four in place.
detect: '^# +Avg bus bandwidth|^# nThread \d+ nGpus'
metrics:
  bus_bandwidth: {pattern: '^# Avg bus bandwidth\s*: (\S+)', reduce: last, unit: GB/s, better: higher}
  peak_bus_bandwidth: {pattern: '^ *\d+ +\d+ +[a-z]\w*(?: +\S+){2,4} +(\S+)(?: +\S+){5} *$', reduce: max, unit: GB/s, better: higher}
