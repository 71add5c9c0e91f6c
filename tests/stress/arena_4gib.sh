#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# An arena of 4 GiB serves 32 domains on two devices, and outlives one device.
RDMAREG_TEST_ROUNDS=100 exec build/tests/selftests/arena_devices \
	-t an_arena_serves_many_domains_and_outlives_a_device
