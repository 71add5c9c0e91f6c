/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_FIXTURES_H
#define SELFTESTS_FIXTURES_H

/*
 * All that a test program includes. A helper that checks the product returns
 * false after printing why: wrap it in EXPECT_TRUE() or ASSERT_TRUE(). One that
 * only sets the scene ends the test as failed if it cannot.
 */
#include <errno.h>

#include <kselftest_harness.h>
#include <rdmareg.h>

#include "buffer.h"
#include "check.h"
#include "guard.h"
#include "pair.h"
#include "process.h"
#include "rig.h"

#endif
