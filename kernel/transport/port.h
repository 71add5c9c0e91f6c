/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_PORT_H
#define RDMAREG_TRANSPORT_PORT_H

#include <linux/rdmareg.h>

struct rdmareg_binding;

struct rdmareg_port_sizes {
	enum ib_mtu active_mtu;
	u32 max_msg_sz;
};

/* The driver's last answer. */
struct rdmareg_port_memo {
	struct rdmareg_port_sizes sizes;
	unsigned int link_mtu;
	u64 expires; /* in jiffies */
};

/* Sleeps. @port must be valid. */
int rdmareg_port_sizes(struct rdmareg_binding *binding, u32 port,
		       struct rdmareg_port_sizes *sizes,
		       struct rdmareg_error *err);

#endif
