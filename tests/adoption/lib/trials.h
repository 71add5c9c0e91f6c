/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef ADOPTION_TRIALS_H
#define ADOPTION_TRIALS_H

/* Each prints its results as lines of TAP, with neither numbers nor a plan. */
void test_every_change(void);
void test_hits(void);
void test_threads(void);
/* For a program that runs without "rdmareg run". */
void test_wrong_bytes(void);

#endif
