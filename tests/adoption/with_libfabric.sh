#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# A libfabric program gets wrong bytes by itself, and right ones under "rdmareg run".

. "$(dirname "$0")/lib/common.sh"

test_program libfabric libfabric rig-hpc ofi
finish
