/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_DEV_CHARDEV_H
#define RDMAREG_DEV_CHARDEV_H

int rdmareg_dev_init(void);
void rdmareg_dev_exit(void);

#endif
