#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# MPI over UCX gets wrong bytes by itself, and right ones under "rdmareg run".

. "$(dirname "$0")/lib/common.sh"

test_program mpi UCX rig-mpirun ucx -np 2
finish
