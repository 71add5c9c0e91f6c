/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_FIXTURES_H
#define SELFTESTS_FIXTURES_H

/*
 * The one header that test programs need. A helper that checks the product
 * returns false after printing why: wrap it in EXPECT_TRUE() or ASSERT_TRUE().
 * A helper that only sets something up ends the test as failed if it cannot.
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
