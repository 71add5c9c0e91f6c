/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_DEV_FDINFO_H
#define RDMAREG_DEV_FDINFO_H

#include <linux/seq_file.h>

void rdmareg_show_fdinfo(struct seq_file *m, struct file *filp);

#endif
