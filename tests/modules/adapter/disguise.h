/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A conn needs a wire, so its cases run on the rig's rxe device, with some verbs
 * replaced.
 */
#ifndef DISGUISE_H
#define DISGUISE_H

#include "../fixtures.h"

/* Replaces the verbs until the case ends. One device at a time. */
void disguise_begin(struct ktest *t, struct ib_device *device);

/*
 * The device of @domain gets mlx5's quirks, and a user MR gets the key that was freed
 * last. rxe does not know such keys, so no bytes move through them. This must be
 * undone before a conn is destroyed, which needs rdmareg's precautions for rxe.
 * Returns the argument for ktest_undo().
 */
void *disguise_as_mlx5(struct ktest *t, struct rdmareg_domain *domain);

/* As on bnxt_re, a QP may accept no more reads than the device can issue. */
void disguise_limit_reads(int issued);

/* The next RDMA READ stays unfinished until the case ends. */
void disguise_hold_read(struct ktest *t);

/* As adapter_take_commands(), for modifying a QP and destroying a QP or CQ. */
unsigned int disguise_take_commands(const char **outside_noio);

#endif
