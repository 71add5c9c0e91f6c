/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CLI_DESCRIPTORS_H
#define RDMAREG_CLI_DESCRIPTORS_H

#include "report.h"

/* Reports each descriptor visible in /proc that has handles in @domain. */
void show_descriptors(struct report *r, uint32_t domain);

#endif
