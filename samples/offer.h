/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The messages between the samples and their peers. */
#ifndef RDMAREG_SAMPLE_OFFER_H
#define RDMAREG_SAMPLE_OFFER_H

#include <linux/types.h>

/* offer.c sends one to each peer that connects, and pool.c one for each I/O. */
struct offer {
	__be64 iova;
	__be32 length;
	__be32 rkey;
};

/*
 * The peer's request, and the reply once the key is revoked. Both include a
 * NUL.
 */
#define OFFER_REVOKE "revoke"
#define OFFER_REVOKED "revoked"

#define OFFER_GREETING "hello from the kernel"

#endif
