#!/bin/sh
minutes=$((({{.}} - $(date +%s) + 59) / 60))
shutdown -P "+$((minutes > 0 ? minutes : 0))"
