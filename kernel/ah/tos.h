/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_TOS_H
#define RDMAREG_AH_TOS_H

#include <linux/rdmareg.h>

/* Reads the default_roce_tos of the port that has the RoCE v2 GID @sgid. Sleeps. */
int rdmareg_default_tos(struct net *net, const struct ib_gid_attr *sgid,
			u8 *tos, struct rdmareg_error *err);

#endif
