#!/bin/bash -l
# Usage: follow.sh campaign.yaml [options of mdts run]
# Runs a campaign through the batch queue, shows its progress, and ends when it does.
source {{ environment | sh }}
set -e
mkdir -p "$RUNS"

mdts submit "$@" -l "$LAUNCHPAD" > /dev/null
qlaunch -l "$LAUNCHPAD" -w "$FWORKER" -q "$QADAPTER" --launch_dir "$RUNS" --loglvl WARNING \
    -r rapidfire --nlaunches infinite --sleep 5 &
trap 'kill $!' EXIT
mdts run "$@" -l "$LAUNCHPAD" --workers 0
