#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# hpcc passes its own checks over libfabric, under "rdmareg run".

. "$(dirname "$0")/lib/hpcc.sh"

run_hpcc ofi libfabric
finish
