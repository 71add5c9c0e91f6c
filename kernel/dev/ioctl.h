/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_DEV_IOCTL_H
#define RDMAREG_DEV_IOCTL_H

#include <linux/fs.h>

long rdmareg_ioctl(struct file *filp, unsigned int nr, unsigned long arg);

#endif
