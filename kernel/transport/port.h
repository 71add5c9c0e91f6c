/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_PORT_H
#define RDMAREG_TRANSPORT_PORT_H

#include <linux/rdmareg.h>

/* Both calls sleep, and @port must be valid. */

/* Returns the bytes that one packet can carry, or a negative errno. */
int rdmareg_port_mtu(struct rdmareg_domain *domain, u32 port,
		     struct rdmareg_error *err);
/* Sets *@bytes to the length of the longest RDMA read or write. */
int rdmareg_port_max_transfer(struct rdmareg_domain *domain, u32 port,
			      u32 *bytes, struct rdmareg_error *err);

#endif
