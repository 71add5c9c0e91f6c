/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the edits of lib/edits.sh make rxe call. Its rxe.h includes this file. */
#ifndef RIG_RXE_DMA_H
#define RIG_RXE_DMA_H

#include "function.h"

int rig_rxe_register(const struct ib_device_ops *ops, struct ib_device *device,
		     const char *name);
int rig_rxe_copy(struct rxe_mr *mr, u64 iova, void *packet, unsigned int length,
		 enum rxe_mr_copy_dir dir, u32 posted);

/* Before Linux 6.3, rxe's responder does an atomic itself, on a pointer. */
void *rig_rxe_atomic_target(struct rxe_mr *mr, u64 iova, int length);
int rig_rxe_atomic_op(struct rxe_mr *mr, u64 iova, int opcode, u64 compare,
		      u64 operand, u64 *old);
int rig_rxe_atomic_write(struct rxe_mr *mr, u64 iova, u64 value);

#endif
