#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# hpcc passes its own checks over UCX, under "rdmareg run".

. "$(dirname "$0")/lib/hpcc.sh"

run_hpcc ucx UCX
finish
