#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# A UCX program gets wrong bytes by itself, and right ones under "rdmareg run".

. "$(dirname "$0")/lib/common.sh"

test_program ucx UCX rig-hpc ucx

# This time with UCX's default, which is libibverbs' fork protection.
relay rig-hpc ucx "${with_libraries[@]}" rdmareg run build/tests/adoption/ucx hits threads
result $? 'the program ends well with fork protection'
finish
