/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_PAIR_H
#define SELFTESTS_PAIR_H

#include <stdbool.h>

#include <rdmareg.h>

#include "rig.h"

#define ACCESS_READ RDMAREG_ACCESS_REMOTE_READ
#define ACCESS_WRITE (RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE_WRITE)
#define ACCESS_ATOMIC \
	(RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_REMOTE_ATOMIC)
#define ACCESS_RW (ACCESS_READ | ACCESS_WRITE)

/*
 * Two connected domains: tests register memory in the owner's, and the peer
 * uses the keys. A test that closes a member itself sets it to NULL.
 */
struct pair {
	struct rdmareg_domain *owner;
	struct rdmareg_domain *peer;
	struct rdmareg_listener *listener;
	union ip_address listening_at;
	struct rdmareg_conn *owner_conn;
	struct rdmareg_conn *peer_conn;
	/* Attributes for both ends of later conns; NULL gives the defaults. */
	const struct rdmareg_endpoint_attr *attr;
	/* Where the peer connects from; with AF_UNSPEC the route decides. */
	union ip_address peer_at;
	bool iwarp;
	/* The count of retransmitted requests that the owner's rxe has received. */
	char duplicates_path[128];
	long duplicates;
};

bool pair_open(struct pair *pair);
bool pair_open_with(struct pair *pair, int family,
		    const struct rdmareg_endpoint_attr *attr);
/* Opens a pair across two devices, each with its own IP address. */
bool pair_open_between(struct pair *pair, const char *owner_device,
		       const char *owner_ip, const char *peer_device,
		       const char *peer_ip);
/* Replaces both conns, which is needed after a refused access. */
bool pair_reconnect(struct pair *pair);
/*
 * rxe retransmits a read whose response is merely late. If the copy arrives after the
 * read has completed and its key has ended, the owner's QP fails, and the next
 * operation is flushed. If that explains @ret, this reconnects and returns true.
 */
bool pair_mend_after_duplicate(struct pair *pair, int ret);
void pair_close(struct pair *pair);

/* What a peer is told, and the memory that the key is expected to reach. */
struct key {
	uint8_t *memory;
	size_t length;
	uint64_t iova;
	uint32_t rkey;
};

struct key key_of(const struct rdmareg_region *region);
/* The offset may be negative, and the slice may leave the key's range. */
struct key key_slice(struct key key, ptrdiff_t offset, size_t length);
/* A new buffer that differs from the key's memory in every byte. */
uint8_t *inverse_of(struct key key);

/*
 * The peer uses the whole key, and the result is compared with its memory.
 * Writing changes every byte; adding changes the first 8. The peer pins up to
 * 256 KiB of its own meanwhile.
 */
bool peer_reads(struct pair *pair, struct key key);
bool peer_writes(struct pair *pair, struct key key);
bool peer_adds(struct pair *pair, struct key key);

/*
 * siw and old rxe report no access error: the connection only ends. This tells
 * whether @ret, from an operation on the peer's conn, is such a refusal.
 */
bool refused_silently(const struct pair *pair, int ret);
/* The access is refused and no byte moves. Then the pair is reconnected. */
bool peer_cannot_read(struct pair *pair, struct key key);
bool peer_cannot_write(struct pair *pair, struct key key);
bool peer_cannot_add(struct pair *pair, struct key key);
/* Neither reading nor writing works. */
bool key_is_dead(struct pair *pair, struct key key);

#endif
