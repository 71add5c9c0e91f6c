/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_GRH_H
#define RDMAREG_AH_GRH_H

#include <linux/rdmareg.h>

/* Any context. @grh is read only if @wc says that there is one. */
void rdmareg_sender_from_wc(struct rdmareg_sender *sender,
			    struct ib_device *device, u32 port,
			    const struct ib_wc *wc, const struct ib_grh *grh);

#endif
