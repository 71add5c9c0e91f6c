/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_STOCK_H
#define SELFTESTS_STOCK_H

#include "pair.h"
#include "peer.h"

/* A key's user that knows only libibverbs: tests/interop/peer.c. */
struct stock {
	/* Set these two. The peer is started when it is needed. */
	struct rdmareg_domain *domain;
	/* All the memory that must otherwise stay as it is. */
	struct key arena;

	struct rdmareg_conn *conn;
	struct peer peer;
};

/* The peer reads the whole key, of up to 64 KiB, and changes each byte of it. */
bool stock_reaches(struct stock *stock, struct key key);
/* A read and a write are refused, and no byte moves. */
bool stock_is_refused(struct stock *stock, struct key key);
void stock_stop(struct stock *stock);

#endif
