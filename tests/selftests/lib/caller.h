/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_CALLER_H
#define SELFTESTS_CALLER_H

#include <rdmareg.h>

#include "rig.h"
#include "sleeper.h"

/* A connect with no time limit, in another thread. */
struct caller {
	struct sleeper sleeper;
	struct rdmareg_domain *domain;
	union ip_address dst;
	struct rdmareg_conn *conn;
};

/* Returns once the thread waits, maybe before its request has arrived. */
void caller_start(struct caller *caller, struct rdmareg_domain *domain,
		  union ip_address dst);

struct rdmareg_endpoint_info listener_info(struct rdmareg_listener *listener);

#endif
