/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Like OFED's header of this name, this one must be included first, brings in
 * <linux/module.h>, and makes its user depend on a module that only OFED has.
 */
#ifndef STAND_IN_COMPAT_H
#define STAND_IN_COMPAT_H

#include <linux/module.h>
#include <rdma/stand-in.h>

void stand_in_compat(void);
static void (*const stand_in_dependency)(void) __used = stand_in_compat;

#endif
