# FireWorks reads one such file only, and prefers ~/.fireworks/FW_config.yaml if you have one.

# qlaunch's pause after each submission; FireWorks' default is 5.
QUEUE_UPDATE_INTERVAL: 1

# `rlaunch multi` shares the launchpad among its workers through a port that every user of the
# node can reach. This key guards it; FireWorks' default is 1234.
DS_PASSWORD: !!binary {{ key }}
